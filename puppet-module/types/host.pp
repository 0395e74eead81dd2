# @summary A DNS name or an IPv4 address, without a scheme or a port.
type Pupca::Host = Pattern[/\A[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9])?\z/]
