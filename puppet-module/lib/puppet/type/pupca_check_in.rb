# frozen_string_literal: true

require_relative '../../puppet_x/pupca/parameters'

Puppet::Type.newtype(:pupca_check_in) do
  @doc = <<~DOC
    Refreshes the CRL of the side that the agent is not using, probes that side, and tells pupca the result.
    It never fails and never reports a change. It does nothing in noop mode.
  DOC

  PuppetX::Pupca::Parameters.define(self)

  newproperty(:ensure) do
    desc 'Always `reported`.'
    newvalues :reported
    defaultto :reported

    # Work done while reading a property is not counted as a change, so an ordinary run stays quiet.
    def retrieve
      provider.check_in unless resource.noop?
      :reported
    end
  end
end
