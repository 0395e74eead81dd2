# @summary The puppet.conf settings that lead to the legacy side. Those left out take Puppet's defaults.
type Pupca::LegacySettings = Struct[{
  Optional['server']        => Pupca::Host,
  Optional['server_list']   => Pattern[/\A[A-Za-z0-9_.:, -]+\z/],
  Optional['serverport']    => Pupca::Port,
  Optional['ca_server']     => Pupca::Host,
  Optional['ca_port']       => Pupca::Port,
  Optional['report_server'] => Pupca::Host,
  Optional['report_port']   => Pupca::Port,
  Optional['ssldir']        => Pupca::Directory,
}]
