# frozen_string_literal: true

module PuppetX
  module Pupca
    # One line of puppet.conf, and the section that it is in. Puppet's own parser does not keep every byte.
    class Line
      HEADER = /\A\s*\[(\w+)\]\s*\z/.freeze
      SETTING = /\A\s*(\w+)\s*=/.freeze
      PARKED = '#pupca-legacy# '

      attr_reader :text, :section

      def self.parse(text)
        section = 'main'
        text.split("\n", -1).map { |line| new(line, section = line[HEADER, 1] || section) }
      end

      def initialize(text, section)
        @text = text
        @section = section
      end

      def header?
        HEADER.match?(text)
      end

      # The name of the setting, if this line is one.
      def name
        text[SETTING, 1]
      end

      def note
        text.strip
      end

      def park
        @text = PARKED + text
      end

      # The name of the setting that is parked here, if any.
      def parked
        unparked[SETTING, 1] if text.start_with?(PARKED)
      end

      def unparked
        text.delete_prefix(PARKED)
      end
    end
  end
end
