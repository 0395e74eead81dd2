{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "pupca.metadata" (dict "root" .) }}
spec:
  # A single pod may be evicted too: enrolled agents run without the CA, and a drain must not hang.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "pupca.selector" . | nindent 6 }}
{{- end }}
