apiVersion: v2
name: pupca
description: A Puppet certificate authority that records each node's identity on the old CA and the new
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [puppet, openvox, certificate-authority]
