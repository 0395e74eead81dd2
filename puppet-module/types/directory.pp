# @summary An absolute path, or one under `$confdir` or `$vardir`, that puppet.conf can hold.
type Pupca::Directory = Pattern[/\A(\$confdir|\$vardir)?\/[^\r\n${}"']*[^\s${}"']\z/]
