# @summary Moves an agent from a legacy Puppet CA to pupca and back, without stranding it.
#
# Include it on the legacy servers and on the new compilers, with the same data on both.
#
# @example
#   class { 'pupca::migrate':
#     enabled   => true,
#     server    => 'compilers.example.com',
#     ca_server => 'pupca.example.com',
#     ca_bundle => file('profile/pupca-ca.pem'),
#   }
#
# @param server
#   The new compilers.
# @param ca_server
#   pupca. It must be one of the names in pupca's serving certificate.
# @param ca_bundle
#   The text of pupca's `ca.pem`. Nothing else is trusted when calling pupca.
# @param enabled
#   True moves the node to pupca. False moves it back, or leaves it where it is if it was never enabled.
# @param serverport
#   The port of the new compilers.
# @param ca_port
#   The port of pupca.
# @param report_server
#   Where reports go after the move.
# @param report_port
#   The port of `report_server`.
# @param ssldir
#   The fresh ssldir. A node that already runs on a pupca certificate keeps the ssldir that it has.
# @param legacy_settings
#   The way back, for nodes that this class did not move itself, and for every node if `manage_config` is false.
# @param manage_config
#   False leaves puppet.conf to you. The class then fails whenever the switch would not work, so require it.
# @param force
#   Switches although a check fails. It is for an emergency, and can strand the node.
# @param timeout
#   Seconds to wait for each request.
class pupca::migrate ( # lint:ignore:autoloader_layout The folder is named pupca once installed.
  Pupca::Host           $server,
  Pupca::Host           $ca_server,
  String[1]             $ca_bundle,
  Boolean               $enabled         = false,
  Pupca::Port           $serverport      = 8140,
  Pupca::Port           $ca_port         = 8140,
  Pupca::Host           $report_server   = $server,
  Pupca::Port           $report_port     = $serverport,
  Pupca::Directory      $ssldir          = '$confdir/ssl-k8s',
  Pupca::LegacySettings $legacy_settings = {},
  Boolean               $manage_config   = true,
  Boolean               $force           = false,
  Integer[1]            $timeout         = 15,
) {
  $sides = {
    'settings'        => {
      'server'        => $server,
      'serverport'    => $serverport,
      'ca_server'     => $ca_server,
      'ca_port'       => $ca_port,
      'report_server' => $report_server,
      'report_port'   => $report_port,
      'ssldir'        => $ssldir,
    },
    'legacy_settings' => $legacy_settings,
    'ca_bundle'       => $ca_bundle,
    'timeout'         => $timeout,
  }

  $side = $enabled ? {
    true  => 'current',
    false => 'legacy',
  }

  pupca_switch { 'agent':
    side          => $side,
    manage_config => $manage_config,
    force         => $force,
    *             => $sides,
  }

  # It follows the switch without requiring it, so that a node which could not move still reports.
  pupca_check_in { 'agent':
    * => $sides,
  }
}
