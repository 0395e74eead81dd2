# frozen_string_literal: true

require 'digest'
require_relative 'node'

module PuppetX
  module Pupca
    # Tells pupca which side puppet.conf names, and whether the other side still works. pupca draws the verdict.
    class CheckIn
      def initialize(resource)
        @resource = resource
        @node = Node.new(resource)
      end

      def perform
        report = { side: @node.side, probe: probe }.merge({ legacy_key_sha256: legacy_key_sha256 }.compact)
        answer = @node.authority.check_in(@node.active, report)
        held = answer.dig('request', 'reason', 'message')
        @resource.warning("pupca holds a request for this name: #{held}") if held
        confirm if answer['continuity'] == 'unproven'
      end

      private

      def current
        @node.side == :current ? @node.active : @node[:current]
      end

      # Nil for a node that has only ever had the one ssldir.
      def legacy
        return @node.active if @node.side == :legacy

        side = @node[:legacy]
        side unless side.at?(@node.active.ssldir)
      end

      def inactive
        return legacy if @node.side == :current && @node.knows_legacy?

        current if @node.side == :legacy && current.certificate
      end

      def probe
        side = inactive or return
        side.try_refresh_crl
        side.probe
        { ok: true }
      rescue StandardError => e
        @resource.warning("The side that is not in use does not work: #{e.message}")
        { ok: false, error: steady(e.message) }
      end

      # Without the time that it took, the same failure reads the same on every run.
      def steady(message)
        message.dup.force_encoding(Encoding::UTF_8).scrub.sub(/ after [\d.]+ seconds/, '')[0, 300]
      end

      def legacy_key_sha256
        certificate = legacy&.certificate
        Digest::SHA256.hexdigest(certificate.public_key.to_der) if certificate
      end

      # The node enrolled anonymously. The same request, sent with the legacy certificate, shows who it was.
      def confirm
        Https.body(@node.authority.request(current, legacy)) if legacy&.enrolled? && current.enrolled?
      rescue StandardError => e
        @resource.warning("Could not confirm this node's enrolment: #{e.message}")
      end
    end
  end
end
