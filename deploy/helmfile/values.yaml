# Two replicas on PostgreSQL behind ingress-nginx, with compilers that enrol by service account.
image:
  repository: registry.example.com/pupca

replicas: 2
database:
  secret: pupca-database
ca:
  existingSecret:
    name: pupca-signing-ca

ingress:
  enabled: true
  hosts: [puppet-ca.example.com]

autosignList: ["*.example.com"]
serviceAccountRules:
  - name: compiler
    certnames: compiler-*
    altNames: [puppet.example.com]
publish:
  name: pupca-trust
