# frozen_string_literal: true

require 'json'
require_relative 'https'

module PuppetX
  module Pupca
    # The calls to pupca. They trust the pinned bundle and nothing else.
    class Authority
      def initialize(address, bundle, timeout)
        @address = address
        @bundle = bundle
        @timeout = timeout
      end

      def issued?(certificate)
        !certificate.nil? && certificate.verify(pinned.first.public_key)
      rescue Puppet::Error, OpenSSL::OpenSSLError
        false
      end

      # The bundle as pupca serves it now, which outlasts the pinned one once the CA has been extended.
      def cacerts
        parse(https.fetch('/puppet-ca/v1/certificate/ca'))
      end

      # Gives `current` a key and a certificate, on the strength of the `legacy` identity. A node that is being
      # rescued from a broken legacy ssldir has none, and must still be able to return to the certificate it has here.
      def enrol(current, legacy)
        current.prepare(cacerts)
        current.refresh_crl
        answer = request(current, (legacy if legacy.enrolled?))
        certificate = download
        raise Puppet::Error, unsigned(answer) unless certificate&.check_private_key(current.key)

        current.files.save_client_cert(Puppet[:certname], certificate)
      end

      # The ordinary certificate request. Sending it with the legacy certificate makes it a proof.
      def request(current, legacy)
        csr = current.files.create_request(Puppet[:certname], current.key)
        https(legacy).request(:put, "/puppet-ca/v1/certificate_request/#{Puppet[:certname]}", csr.to_pem)
      end

      # @return [Hash] the node, as pupca now sees it
      def check_in(side, report)
        path = "/api/v1/nodes/#{Puppet[:certname]}/check-in"
        JSON.parse(Https.body(https(side).request(:post, path, JSON.generate(report), headers: Https::JSON)))
      end

      private

      def download
        response = https.request(:get, "/puppet-ca/v1/certificate/#{Puppet[:certname]}")
        OpenSSL::X509::Certificate.new(Https.body(response)) unless response.code == 404
      end

      def unsigned(answer)
        reason = answer.success? ? 'the request is held' : Https.text(answer)
        "pupca has not signed this node's key: #{reason} (see `pupca show #{Puppet[:certname]}`)"
      end

      def https(side = nil)
        Https.new(@address, Https.context(pinned, **(side ? side.identity : {})), @timeout)
      end

      def pinned
        parse(@bundle)
      rescue OpenSSL::X509::CertificateError => e
        raise Puppet::Error, "ca_bundle must be the text of pupca's ca.pem: #{e.message}"
      end

      def parse(pem)
        Puppet::X509::CertProvider.new.load_cacerts_from_pem(pem)
      end
    end
  end
end
