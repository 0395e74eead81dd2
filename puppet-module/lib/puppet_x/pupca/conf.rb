# frozen_string_literal: true

require_relative 'line'

module PuppetX
  module Pupca
    # The text of puppet.conf, and the reversible edit that moves a node.
    #
    # The legacy settings are parked in the file itself, as comments. One rename therefore switches the node and
    # records the way back, so no crash can separate the two, and edits to other lines survive a rollback.
    class Conf
      # Settings that would keep the agent on the old side, each with the value that makes it harmless.
      RESETS = {
        'server_list' => '', 'use_srv_records' => 'false',
        'certdir' => '$ssldir/certs', 'privatekeydir' => '$ssldir/private_keys',
        'hostcert' => '$certdir/$certname.pem', 'hostprivkey' => '$privatekeydir/$certname.pem',
        'localcacert' => '$certdir/ca.pem', 'hostcrl' => '$ssldir/crl.pem'
      }.freeze
      MANAGED = (%w[server serverport masterport ca_server ca_port report_server report_port ssldir ca_fingerprint] +
                 RESETS.keys).freeze

      MOVED = '# pupca::migrate set the next lines. A rollback restores the lines marked pupca-legacy.'
      ADOPTED = '# pupca::migrate set the next lines. A rollback writes its legacy_settings.'
      ADDED = '# pupca::migrate added this section.'

      attr_reader :text

      # @param serves [Boolean] whether this host is known to run Puppet Server
      def initialize(text, serves: false)
        @text = text
        @serves = serves
      end

      # Whether this module has edited the file.
      def marked?
        recorded? || lines.any? { |line| line.note == ADOPTED }
      end

      # Whether the file holds the settings that it had before the move.
      def recorded?
        lines.any? { |line| line.note == MOVED || line.parked }
      end

      # Parks the managed lines and sets `settings`.
      def move(settings)
        parked = lines.each { |line| line.park if managed?(line) }
        insert(parked, settings, MOVED)
      end

      # Sets `settings` in a file whose managed lines are not the legacy ones, and so are not worth parking.
      def adopt(settings)
        insert(unmarked(lines.reject { |line| managed?(line) }), settings, ADOPTED)
      end

      # As `adopt`, but leaves no mark.
      def replace(settings)
        insert(unmarked(lines.reject { |line| managed?(line) }), settings)
      end

      # Undoes `move`.
      def restore
        unpark(lines.reject { |line| managed?(line) })
      end

      # Undoes what is left of `move(settings)` after a rollback by hand, whose own lines stay if none was parked.
      def tidy(settings)
        parked = lines.filter_map(&:parked)
        ours = render(settings)
        unpark(lines.reject { |line| managed?(line) && (parked.include?(line.name) || ours.include?(line.text)) })
      end

      private

      def lines
        Line.parse(text)
      end

      def section
        @section ||= lines.find { |line| [MOVED, ADOPTED].include?(line.note) }&.section || first_section
      end

      # Puppet Server takes its own ssldir from [main], so on its host only [agent] may change.
      def first_section
        @serves || lines.any? { |line| %w[server master].include?(line.section) } ? 'agent' : 'main'
      end

      def managed?(line)
        MANAGED.include?(line.name) && [section, 'agent'].include?(line.section)
      end

      def insert(kept, settings, *note)
        inherited = kept.select { |line| line.section == 'main' }.map(&:name)
        block = note.map { |line| ended(line) } + render(RESETS.slice(*inherited).merge(settings))
        build(place(block, kept))
      end

      def place(block, kept)
        texts = kept.map(&:text)
        header = kept.index { |line| line.header? && line.section == section }
        return texts.insert(header + 1, *block) if header

        texts << '' if texts.empty?
        texts.insert(texts.last.empty? ? -2 : -1, ended(ADDED), ended("[#{section}]"), *block)
      end

      def render(settings)
        settings.map { |name, value| ended("#{name} = #{value}".rstrip) }
      end

      def ended(line)
        text.include?("\r\n") ? "#{line}\r" : line
      end

      def unpark(kept)
        build(unmarked(kept).map(&:unparked))
      end

      # Drops the notes, and the section header that came with them unless somebody has since put a setting under it.
      def unmarked(kept)
        added = kept.index { |line| line.note == ADDED }
        kept.delete_at(added + 1) if added && empty_section?(kept.drop(added + 1))
        kept.reject { |line| [MOVED, ADOPTED, ADDED].include?(line.note) }
      end

      def empty_section?((header, *rest))
        header&.header? && rest.take_while { |line| !line.header? }.none?(&:name)
      end

      def build(texts)
        Conf.new(texts.join("\n"), serves: @serves)
      end
    end
  end
end
