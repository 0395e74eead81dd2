# A signing CA made by cert-manager, for the chart's ca.existingSecret.name=pupca-signing-ca.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: pupca-self-signed
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: pupca-signing-ca
spec:
  secretName: pupca-signing-ca
  commonName: Puppet CA
  isCA: true
  duration: 131400h
  # Without "crl sign", agents refuse the CRL.
  usages: [cert sign, crl sign]
  # Another key would be another CA.
  privateKey: {algorithm: RSA, size: 4096, rotationPolicy: Never}
  # Under any other issuer, also set ca.parentCrls.
  issuerRef: {name: pupca-self-signed}
