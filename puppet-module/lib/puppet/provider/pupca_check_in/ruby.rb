# frozen_string_literal: true

require_relative '../../../puppet_x/pupca/check_in'

Puppet::Type.type(:pupca_check_in).provide(:ruby) do
  desc "Uses the agent's own TLS client."

  def check_in
    PuppetX::Pupca::CheckIn.new(resource).perform
  rescue StandardError => e
    resource.warning("Could not check in with pupca: #{e.message}")
  end
end
