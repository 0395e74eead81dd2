# Fills an empty volume from a backup that it reads on standard input. docs/kubernetes.md has the steps.
apiVersion: v1
kind: Pod
metadata:
  name: pupca-restore
spec:
  restartPolicy: Never
  enableServiceLinks: false
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: restore
      image: localhost/pupca:0.1.0
      args: [restore, "-"]
      stdin: true
      stdinOnce: true
      volumeMounts:
        - {name: data, mountPath: /data}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: pupca}
