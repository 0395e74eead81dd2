# frozen_string_literal: true

require_relative 'node'

module PuppetX
  module Pupca
    # The guarded switch: look for anything that would undo it, enrol, probe, and only then write puppet.conf.
    class Switch
      def initialize(resource)
        @resource = resource
        @node = Node.new(resource)
        @to = resource[:side]
      end

      def from
        @node.side
      end

      # Whether there is nothing to do. It uses no network, so an outage cannot fail an ordinary run.
      def settled?
        return from == @to unless @resource[:manage_config]
        return from == :current && @node.conf.marked? && unchanged? if @to == :current
        return false if @node.conf.marked?

        @resource.warning('Something else moved this node. Enable it once, and it can be rolled back') if from != @to
        true
      end

      def perform
        unless @to == :current || @node.knows_legacy?
          raise Puppet::Error, 'Something else moved this node, so its legacy server is unknown: set legacy_settings'
        end

        guard
        write(@node.conf_for(@to).text) if @resource[:manage_config]
      end

      private

      def target
        @target ||= @node[@to]
      end

      def unchanged?
        target.settings == @node.active.settings
      end

      def guard
        check_rivals if @resource[:manage_config]
        return if unchanged?

        check_command_line
        @to == :current ? approach_current : approach_legacy
        target.probe
      rescue StandardError => e
        raise Puppet::Error, "Staying on the #{from} side: #{e.message}" unless @resource[:force]

        @resource.warning("Switching because force is set, although: #{e.message}")
      end

      # A node that is there already only shows that pupca answers: the ssldir in use is never written to.
      def approach_current
        from == :current ? @node.authority.cacerts : @node.authority.enrol(target, @node.active)
      end

      def approach_legacy
        if from == :current && target.at?(@node.active.ssldir)
          raise Puppet::Error, "#{target.ssldir} is not a legacy ssldir: name one in legacy_settings"
        end

        target.try_refresh_crl
      end

      # Another resource that put back one setting would pair one side's server with the other side's ssldir.
      def check_rivals
        rival = @resource.catalog.resources.find { |other| rival?(other.to_hash) }
        raise Puppet::Error, "#{rival.ref} also writes puppet.conf: remove it, or set manage_config => false" if rival
      end

      def rival?(parameters)
        return false unless parameters[:path] == Puppet[:config]
        return Conf::MANAGED.include?(parameters[:setting].to_s) if parameters.key?(:setting)

        # A file has content or a source, and a concat_file an order.
        parameters.values_at(:content, :source, :order).any?
      end

      # So would a flag in the agent's cron job or service unit.
      def check_command_line
        flags = Conf::MANAGED.select { |name| Puppet.settings.set_by_cli?(name) }
        flag = flags.find { |name| Array(Puppet[name]).join(',') != target.settings[name] }
        raise Puppet::Error, "the agent runs with --#{flag}, which overrides puppet.conf: move it there" if flag
      end

      def write(text)
        raise Puppet::Error, 'puppet.conf changed during the checks' if Node.read_conf != @node.conf.text

        path = File.realdirpath(Puppet[:config])
        Puppet::FileSystem.replace_file(path, File.exist?(path) ? nil : 0o644) { |file| file.binmode.write(text) }
        @resource.warning('filetimeout is 0, so restart the agent if it is a daemon') if Puppet[:filetimeout].zero?
      end
    end
  end
end
