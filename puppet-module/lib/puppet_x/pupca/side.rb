# frozen_string_literal: true

require 'fileutils'
require_relative 'https'

module PuppetX
  module Pupca
    # One side of the migration, as this node knows it: an ssldir, and the servers that go with it.
    class Side
      attr_reader :settings, :files

      def initialize(settings, timeout)
        @settings = settings
        @timeout = timeout
        @files = Puppet::X509::CertProvider.new(
          capath: settings['localcacert'], crlpath: settings['hostcrl'],
          hostcert: settings['hostcert'], hostprivkey: settings['hostprivkey']
        )
      end

      def ssldir
        settings['ssldir']
      end

      def at?(directory)
        File.expand_path(ssldir) == File.expand_path(directory) || File.identical?(ssldir, directory)
      end

      # The node's certificate, or nil if there is none that can be read.
      def certificate
        files.load_client_cert(Puppet[:certname])
      rescue Puppet::Error, OpenSSL::OpenSSLError
        nil
      end

      def enrolled?
        !certificate.nil? && File.exist?(settings['hostprivkey'])
      end

      def key
        files.load_private_key(Puppet[:certname], required: true, password: password)
      end

      def identity
        { private_key: key, client_cert: files.load_client_cert(Puppet[:certname], required: true) }
      end

      # Lays out the ssldir as the agent would. An existing key is kept, so an interrupted enrolment resumes.
      def prepare(cacerts)
        make_directories
        files.save_cacerts(cacerts)
        return if File.exist?(settings['hostprivkey'])

        files.save_private_key(Puppet[:certname], new_key, password: password)
      end

      # Nothing else refreshes the CRL of the side that is not in use, and the agent cannot replace an expired one.
      def refresh_crl
        cacerts = files.load_cacerts(required: true)
        pem = Https.new(settings.ca_server, Https.context(cacerts), @timeout)
                   .fetch('/puppet-ca/v1/certificate_revocation_list/ca')
        crls = files.load_crls_from_pem(pem)
        files.save_crls(crls) if improves?(crls, cacerts)
      end

      # The cached CRL may still be good while the CA is down. The probe will tell.
      def try_refresh_crl
        refresh_crl
      rescue Puppet::Error, OpenSSL::OpenSSLError => e
        Puppet.info("Could not refresh #{settings['hostcrl']}: #{e.message}")
      end

      # Does what the agent's next run would start with, from the files on disk. Raises if that run would fail.
      def probe
        context = verified_context
        path = "/puppet/v3/node/#{Puppet[:node_name_value]}"
        any_of(settings.servers.product(settings.environments)) do |server, environment|
          Https.new(server, context, @timeout).fetch(path, headers: Https::JSON, environment: environment)
        end
      end

      private

      def verified_context
        cacerts = files.load_cacerts(required: true)
        Puppet::SSL::SSLProvider.new.create_context(cacerts: cacerts, crls: cached_crls, **identity)
      end

      def make_directories
        { 'ssldir' => 0o771, 'certdir' => 0o755, 'privatekeydir' => 0o750 }.each do |name, mode|
          FileUtils.mkdir_p(settings[name], mode: mode) unless File.directory?(settings[name])
        end
      end

      def password
        File.binread(settings['passfile']) if File.exist?(settings['passfile'])
      end

      def new_key
        return OpenSSL::PKey::EC.generate(Puppet[:named_curve]) if Puppet[:key_type] == 'ec'

        OpenSSL::PKey::RSA.new(Puppet[:keylength].to_i)
      end

      def cached_crls
        files.load_crls || []
      rescue OpenSSL::X509::CRLError
        []
      end

      # A working copy is never given up for one that is expired, or that leaves out one of its CAs.
      def improves?(crls, cacerts)
        cached = cached_crls
        crls.map(&:to_der) != cached.map(&:to_der) && (covered(cached, cacerts) - covered(crls, cacerts)).empty?
      end

      def covered(crls, cacerts)
        live = crls.reject { |crl| crl.next_update && crl.next_update < Time.now }
        cacerts.select { |ca| live.any? { |crl| crl.issuer == ca.subject && crl.verify(ca.public_key) } }
      end

      def any_of(candidates)
        errors = candidates.map do |candidate|
          return yield candidate
        rescue Puppet::Error => e
          e
        end
        raise errors.first
      end
    end
  end
end
