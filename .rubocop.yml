AllCops:
  # The Ruby in Puppet 7's packages.
  TargetRubyVersion: 2.7
  NewCops: enable
  SuggestExtensions: false
  Exclude:
    - target/**/*

# Puppet defines a type or a provider in one block.
Metrics/BlockLength:
  AllowedMethods: [newtype, provide]
