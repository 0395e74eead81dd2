{{- if .Values.tlsRoute.enabled -}}
apiVersion: {{ .Values.tlsRoute.apiVersion }}
kind: TLSRoute
{{ include "pupca.metadata" (dict "root" .) }}
spec:
  parentRefs: {{ toJson .Values.tlsRoute.parentRefs }}
  hostnames: {{ toJson .Values.tlsRoute.hosts }}
  rules:
    - backendRefs:
        - {name: {{ include "pupca.name" . }}, port: {{ .Values.service.port }}}
{{- end }}
