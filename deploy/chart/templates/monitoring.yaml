{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "pupca.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "pupca.selector" . | nindent 6 }}
      app.kubernetes.io/component: ops
  endpoints:
    - {port: ops, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- /* The operator names a job after its Service. */}}
{{- $ours := printf `job="%s-ops", namespace="%s"` (include "pupca.name" .) .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "pupca.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace `job="pupca"` $ours | fromYaml | toYaml | nindent 2 }}
{{- end }}
