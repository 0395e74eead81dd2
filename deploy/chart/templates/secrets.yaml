{{- range $name, $data := .Values.secrets }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "pupca.labels" $ | nindent 4 }}
  annotations: {{- include "pupca.keep" $ | nindent 4 }}
data:
  {{- range $key, $value := $data }}
  {{ quote $key }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
