# frozen_string_literal: true

require 'timeout'

module PuppetX
  module Pupca
    # Requests to one server through Puppet's own client, so with the agent's proxy and ciphers, but with a deadline
    # and no retries: by default the agent waits ten minutes for an answer.
    class Https
      TEXT = { 'Accept' => 'text/plain', 'Content-Type' => 'text/plain' }.freeze
      JSON = { 'Accept' => 'application/json', 'Content-Type' => 'application/json' }.freeze

      # A TLS context that trusts `cacerts` alone. It consults no CRL, because it is used to replace an expired one.
      def self.context(cacerts, **identity)
        store = Puppet::SSL::SSLProvider.new.create_root_context(cacerts: cacerts, revocation: false).store
        Puppet::SSL::SSLContext.new(store: store, cacerts: cacerts, revocation: false, **identity)
      end

      # The body of a successful response.
      def self.body(response)
        return response.body if response.success?

        raise Puppet::Error, "#{response.url} answered #{response.code}: #{text(response)}"
      end

      # The start of a body, fit for a message.
      def self.text(response)
        response.body.to_s.dup.force_encoding(Encoding::UTF_8).scrub.strip[0, 400]
      end

      def initialize((host, port), context, timeout)
        @base = "https://#{host}:#{port}"
        @context = context
        @timeout = timeout
      end

      def request(verb, path, *body, headers: TEXT, **params)
        client = Puppet::HTTP::Client.new(ssl_context: @context, retry_limit: 0, redirect_limit: 0)
        url = URI(@base + path)
        Timeout.timeout(@timeout) { client.public_send(verb, url, *body, headers: headers, params: params) }
      rescue Timeout::Error
        raise Puppet::Error, "#{@base} did not answer within #{@timeout} s"
      rescue Puppet::SSL::SSLError => e
        raise Puppet::Error, "#{@base}: #{e.message}"
      ensure
        client&.close
      end

      def fetch(path, **options)
        Https.body(request(:get, path, **options))
      end
    end
  end
end
