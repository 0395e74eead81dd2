# @summary A TCP port.
type Pupca::Port = Integer[1, 65535]
