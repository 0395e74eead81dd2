# frozen_string_literal: true

require_relative 'authority'
require_relative 'conf'
require_relative 'settings'
require_relative 'side'

module PuppetX
  module Pupca
    # Where this node stands: the side that puppet.conf names, and what the file would say for each side.
    #
    # All of it is worked out afresh from puppet.conf and the certificates. There is no state file to go stale.
    class Node
      attr_reader :conf

      def self.read_conf
        File.exist?(Puppet[:config]) ? File.binread(Puppet[:config]).force_encoding(Encoding::UTF_8) : ''
      end

      def initialize(resource)
        @resource = resource
        @conf = Conf.new(Node.read_conf, serves: File.exist?(Puppet[:cacert]))
      end

      def authority
        @authority ||= Authority.new(
          Settings.new(conf.replace(@resource[:settings]).text).ca_server, @resource[:ca_bundle], @resource[:timeout]
        )
      end

      # The side that puppet.conf names now.
      def active
        @active ||= side_of(conf)
      end

      # @return [:legacy, :current]
      def side
        moved = active.at?(active.settings.expand(@resource[:settings]['ssldir']))
        moved || authority.issued?(active.certificate) ? :current : :legacy
      end

      def conf_for(target)
        target == :legacy ? legacy_conf : current_conf
      end

      def [](target)
        side_of(conf_for(target))
      end

      # False for a node that something else moved, unless legacy_settings says where it came from.
      def knows_legacy?
        side == :legacy || conf.recorded? || @resource[:legacy_settings].keys.intersection(%w[server server_list]).any?
      end

      private

      def legacy_conf
        return conf.marked? ? conf.tidy(current_settings) : conf if side == :legacy

        conf.recorded? ? conf.restore : conf.replace(@resource[:legacy_settings])
      end

      def current_conf
        side == :legacy || conf.recorded? ? legacy_conf.move(current_settings) : conf.adopt(current_settings)
      end

      # A node that has moved keeps its ssldir. Enrolling a second key would revoke the certificate that it runs on.
      def current_settings
        wanted = @resource[:settings]
        return wanted if side == :legacy || active.at?(active.settings.expand(wanted['ssldir']))

        wanted.merge('ssldir' => active.ssldir)
      end

      def side_of(conf)
        Side.new(Settings.new(conf.text), @resource[:timeout])
      end
    end
  end
end
