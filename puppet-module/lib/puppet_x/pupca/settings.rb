# frozen_string_literal: true

require_relative 'conf'

module PuppetX
  module Pupca
    # The settings that an agent would run with, given a text of puppet.conf.
    #
    # A second Puppet::Settings cannot answer this: its hooks change the running agent.
    class Settings
      DERIVED = (Conf::MANAGED + %w[privatedir passfile]).freeze

      def initialize(text)
        parser = Puppet::Settings::ConfigFile.new(Puppet::Settings::ValueTranslator.new)
        @sections = parser.parse_file(Puppet[:config], text).sections.values_at(:agent, :main).compact
      end

      def [](name)
        return Puppet[name].to_s unless DERIVED.include?(name)
        return (written('serverport') || written('masterport') || 8140).to_s if %w[serverport masterport].include?(name)

        expand(written(name) || default(name.to_sym))
      end

      # Fills in references such as $confdir.
      def expand(value)
        value.to_s.gsub(/\$\{?(\w+)\}?/) { self[Regexp.last_match(1)] }
      end

      def ==(other)
        Conf::MANAGED.all? { |name| self[name] == other[name] }
      end

      # The host and port of each server that the agent would try.
      def servers
        listed = self['server_list'].split(',').map { |entry| entry.strip.split(':') }
        (listed.empty? ? [[self['server']]] : listed).map { |host, port| [host, port || self['serverport']] }
      end

      def ca_server
        written('ca_server') || self['server_list'].empty? ? [self['ca_server'], self['ca_port']] : servers.first
      end

      # An agent whose environment is missing from a server falls back to production there.
      def environments
        [written('environment'), 'production'].compact.uniq
      end

      private

      # Packages override some of Puppet's defaults: Debian's ssldir is not under the confdir.
      def default(name)
        settings = Puppet.settings
        packaged = (settings.searchpath - settings.configsearchpath).map { |source| settings.searchpath_values(source) }
        packaged.filter_map { |values| values.lookup(name) }.first || Array(settings.setting(name).default).join(',')
      end

      def written(name)
        @sections.filter_map { |section| section.setting(name.to_sym) }.first&.value&.to_s
      end
    end
  end
end
