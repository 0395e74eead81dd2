# docs/kubernetes.md explains these settings by task.

image:
  # Where you pushed the image built from the Dockerfile.
  repository: localhost/pupca
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The name of the Service and of most other objects. Defaults to the release's name, with "-pupca" if it lacks that.
fullnameOverride: ""

# The DNS names by which agents reach the CA. The Service's names, the ingress's and localhost are always included.
names: []
clusterDomain: cluster.local

ca:
  # Whether the first start may set up the CA. It does so once: the ConfigMap NAME-anchor then stops every later start
  # that finds no CA. Set this to false afterwards to be safe even if the whole namespace is lost.
  create: true
  # For a new CA.
  name: ""
  keyType: rsa4096
  # A signing CA in a Secret. The default keys are cert-manager's. The private key stays in the Secret.
  existingSecret:
    name: ""
    # With "", the Secret needs only a key, and pupca makes a self-signed CA on it.
    certificate: tls.crt
    key: tls.key
    # The certificates above it, or "" if the Secret has none.
    chain: ca.crt
    passphrase: ""
  # The PEM CRL of each CA above the signing one.
  parentCrls: ""
  # Do without them. Every agent then needs certificate_revocation = leaf.
  withoutParentCrls: false
  # A Puppet Server cadir to adopt, from one of these.
  adopt:
    # A Secret whose key cadir.tar.gz holds the folder.
    secret: ""
    # Any volume source with the cadir at its top, such as {persistentVolumeClaim: {claimName: old-ca}}.
    volume: {}

# Sign with a Vault Transit key.
vault:
  addr: ""
  key: ""
  mount: ""
  # Log in with the pod's service account under this role, or with the key "token" of this Secret.
  role: ""
  authMount: ""
  tokenSecret: ""
  # The PEM certificates that Vault's own is checked against, if it is not publicly trusted.
  ca: ""

# More than one needs a database.
replicas: 1

database:
  # A Secret that holds the PostgreSQL URL. With it the chart uses no volume.
  secret: ""
  key: uri
  # The PEM certificates that the database's own is checked against.
  ca: ""

persistence:
  size: 2Gi
  storageClass: ""
  accessMode: ReadWriteOnce
  existingClaim: ""

# Secrets for the chart to create, for the settings above to name, such as {pupca-db: {uri: "postgres://…"}}.
# Keep this in a private values file. Uninstalling keeps them.
secrets: {}

# Any of off, all, proven, list:FILE and exec:FILE.
autosign: []
# Lines of an autosign.conf. Setting them adds the list mode, and changing them needs no restart.
autosignList: []
# Certname patterns that are never autosigned.
reserve: []

# Service accounts whose pods may enrol, such as
#   - {namespace: puppet, name: compiler, certnames: compiler-*, altNames: [compile.example.com]}
serviceAccountRules: []
serviceAccountAudience: pupca

legacy:
  # The legacy CA, and the PEM bundle that it is checked against.
  url: ""
  ca: ""

# Keep the bundle (ca.crt) and the CRL (ca.crl) in this ConfigMap or Secret.
publish:
  kind: ConfigMap
  name: ""

# Any other setting of `pupca serve`, by the name of its flag, such as {ttl: 2y, log-level: debug}.
settings: {}

service:
  type: ClusterIP
  port: 8140
  annotations: {}
  loadBalancerClass: ""
  loadBalancerSourceRanges: []
  # Local keeps the agents' addresses, which networkPolicy.from needs.
  externalTrafficPolicy: Local

# TLS passthrough by ingress-nginx, which must run with --enable-ssl-passthrough.
ingress:
  enabled: false
  className: nginx
  hosts: []
  annotations: {}

# TLS passthrough by the Gateway API.
tlsRoute:
  enabled: false
  apiVersion: gateway.networking.k8s.io/v1alpha2
  hosts: []
  parentRefs: []

networkPolicy:
  enabled: false
  # Who may reach port 8140, and who the metrics. An empty list means anybody.
  from: []
  metricsFrom:
    - namespaceSelector: {}
  # If not empty, the only egress. It must allow DNS, the Kubernetes API, and the database, Vault and legacy CA in use.
  egress: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}

podDisruptionBudget:
  enabled: true

# How long a stopping replica goes on answering while it is taken out of the Service.
shutdownDelaySeconds: 10

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
