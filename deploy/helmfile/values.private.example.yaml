secrets:
  pupca-database:
    uri: postgres://pupca:PASSWORD@postgres.example.com/pupca
  pupca-signing-ca:
    tls.crt: |
      (the signing CA's certificate)
    tls.key: |
      (its private key)
    ca.crt: |
      (the certificates above it)

ca:
  parentCrls: |
    -----BEGIN X509 CRL-----
    (the CRL of each CA above it)
    -----END X509 CRL-----
