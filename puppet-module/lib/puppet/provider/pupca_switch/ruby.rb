# frozen_string_literal: true

require_relative '../../../puppet_x/pupca/switch'

Puppet::Type.type(:pupca_switch).provide(:ruby) do
  desc "Uses the agent's own TLS client."

  def side
    switch.from
  end

  def side=(_side)
    switch.perform
  end

  def settled?
    switch.settled?
  end

  def switch
    @switch ||= PuppetX::Pupca::Switch.new(resource)
  end
end
