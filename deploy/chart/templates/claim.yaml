{{- if not (or .Values.database.secret .Values.persistence.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "pupca.metadata" (dict "root" . "annotations" (include "pupca.keep" . | fromYaml)) }}
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.persistence.size }}}
{{- end }}
