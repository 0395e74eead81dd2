# frozen_string_literal: true

module PuppetX
  module Pupca
    # The parameters that both resource types take.
    module Parameters
      DESCRIPTIONS = {
        settings: 'The puppet.conf settings of the new side. It must have server, ca_server and ssldir.',
        legacy_settings: 'The puppet.conf settings of the legacy side, for a node that something else moved.',
        ca_bundle: "The text of pupca's ca.pem. Nothing else is trusted when calling pupca.",
        timeout: 'Seconds to wait for each request.'
      }.freeze
      DEFAULTS = { legacy_settings: {}, timeout: 15 }.freeze

      def self.define(type)
        type.newparam(:name, namevar: true) { desc 'Any name.' }
        DESCRIPTIONS.each do |name, description|
          type.newparam(name) do
            desc description
            defaultto DEFAULTS[name] if DEFAULTS.key?(name)
          end
        end
        type.validate { Parameters.check(self) }
      end

      def self.check(resource)
        missing = %w[server ca_server ssldir] - resource[:settings].to_h.keys
        raise ArgumentError, "settings lacks #{missing.join(', ')}" unless missing.empty?
        raise ArgumentError, 'ca_bundle is required' unless resource[:ca_bundle]
        return unless [resource[:settings], resource[:legacy_settings]].flat_map(&:to_a).join.match?(/[\r\n]/)

        raise ArgumentError, 'a setting cannot hold a line break'
      end
    end
  end
end
