{{- $policy := .Values.networkPolicy -}}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "pupca.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "pupca.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    {{- range $port, $from := dict "puppet-ca" $policy.from "ops" $policy.metricsFrom }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with $from }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
