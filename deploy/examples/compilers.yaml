# A pool of stock OpenVox compilers that enrol themselves, in the namespace of a release named pupca with
#
#   serviceAccountRules: [{name: compiler, certnames: compiler-*, altNames: [puppet.example.com]}]
#   publish: {name: pupca-trust}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: compiler
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: compiler
spec:
  replicas: 2
  selector:
    matchLabels: {app: compiler}
  template:
    metadata:
      labels: {app: compiler}
    spec:
      serviceAccountName: compiler
      enableServiceLinks: false
      securityContext:
        # The server's user, who must own the key. 64604 is the OpenVox image's.
        runAsUser: 64604
        runAsGroup: 0
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: enrol
          args: [sync, --once]
          <<: &sync
            image: localhost/pupca:0.1.0
            env:
              - name: PUPCA_CERTNAME
                valueFrom: {fieldRef: {fieldPath: metadata.name}}
              - {name: PUPCA_SERVER, value: "https://pupca:8140"}
              - {name: PUPCA_CA, value: /trust/ca.crt}
              - {name: PUPCA_TOKEN_FILE, value: /token/token}
              - {name: PUPCA_SSLDIR, value: /ssl}
            volumeMounts:
              - {name: ssl, mountPath: /ssl}
              - {name: trust, mountPath: /trust}
              - {name: token, mountPath: /token}
            resources:
              requests: {cpu: 5m, memory: 16Mi}
              limits: {memory: 256Mi}
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
        - name: sync
          args: [sync]
          restartPolicy: Always
          <<: *sync
      containers:
        - name: server
          image: ghcr.io/openvoxproject/openvoxserver:latest
          env:
            - name: CERTNAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: CA_ENABLED, value: "false"}
          ports:
            - containerPort: 8140
          volumeMounts:
            - {name: ssl, mountPath: /etc/puppetlabs/puppet/ssl}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: ssl
          emptyDir: {medium: Memory}
        - name: trust
          configMap: {name: pupca-trust}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {audience: pupca, expirationSeconds: 600, path: token}
