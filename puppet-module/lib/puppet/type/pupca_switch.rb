# frozen_string_literal: true

require 'puppet/parameter/boolean'
require_relative '../../puppet_x/pupca/parameters'

Puppet::Type.newtype(:pupca_switch) do
  @doc = <<~DOC
    Moves the agent to one side of a migration, once it has shown that the side works. If it does not, the resource
    fails and puppet.conf is left alone. With `manage_config => false` it is only the gate.
  DOC

  PuppetX::Pupca::Parameters.define(self)

  newproperty(:side) do
    desc 'The side that the agent should use.'
    newvalues :legacy, :current

    def insync?(_side)
      provider.settled?
    end

    def change_to_s(_from, to)
      resource[:manage_config] ? "puppet.conf now names the #{to} side" : "the way to the #{to} side is open"
    end
  end

  newparam(:manage_config, boolean: true, parent: Puppet::Parameter::Boolean) do
    desc 'Whether to edit puppet.conf.'
    defaultto true
  end

  newparam(:force, boolean: true, parent: Puppet::Parameter::Boolean) do
    desc 'Whether to switch although a check fails. This can strand the node.'
    defaultto false
  end
end
