# Chart values that turn on everything which can be on at once.
names: [puppet-ca.example.com]
replicas: 3
ca:
  existingSecret: {name: signing-ca}
  parentCrls: "-----BEGIN X509 CRL-----"
database: {secret: pupca-db, ca: "-----BEGIN CERTIFICATE-----"}
vault: {addr: "https://vault.example.com", key: puppet, mount: pki-transit, role: pupca, authMount: k8s, ca: "-----BEGIN CERTIFICATE-----"}
autosign: [proven]
autosignList: ["*.example.com"]
reserve: ["*.infra.example.com"]
serviceAccountRules:
  - {name: compiler, certnames: compiler-*, altNames: [compile.example.com, puppet]}
  - {namespace: db, name: puppetdb, certnames: "puppetdb*"}
legacy: {url: "https://old.example.com:8140", ca: "-----BEGIN CERTIFICATE-----"}
publish: {kind: Secret, name: puppet-trust}
settings: {ttl: 2y, max-pending: 1000000, no-renewal: true}
service:
  type: LoadBalancer
  annotations: {metallb.io/address-pool: puppet}
  loadBalancerClass: metallb.io/metallb
  loadBalancerSourceRanges: [10.0.0.0/8]
ingress: {enabled: true, hosts: [ca.ingress.example.com]}
tlsRoute: {enabled: true, hosts: [ca.gateway.example.com], parentRefs: [{name: edge, sectionName: passthrough}]}
networkPolicy:
  enabled: true
  from: [{ipBlock: {cidr: 10.0.0.0/8}}]
  egress: [{ports: [{port: 53, protocol: UDP}, {port: 6443}, {port: 5432}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true}
image: {pullSecrets: [{name: registry}]}
podLabels: {team: platform}
podAnnotations: {example.com/owner: platform}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
extraEnv: [{name: TZ, value: UTC}]
extraVolumes: [{name: policy, configMap: {name: policy}}]
extraVolumeMounts: [{name: policy, mountPath: /policy}]
secrets: {pupca-db: {uri: "postgres://pupca@db/pupca"}}
