{{- if .Values.ingress.enabled -}}
{{- $passthrough := dict "nginx.ingress.kubernetes.io/ssl-passthrough" "true" "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS" -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "pupca.metadata" (dict "root" . "annotations" (merge $passthrough .Values.ingress.annotations)) }}
spec:
  ingressClassName: {{ quote .Values.ingress.className }}
  rules:
    {{- range .Values.ingress.hosts }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "pupca.name" $ }}, port: {name: puppet-ca}}
    {{- end }}
{{- end }}
