{{- $service := .Values.service -}}
apiVersion: v1
kind: Service
{{ include "pupca.metadata" (dict "root" . "annotations" $service.annotations) }}
spec:
  type: {{ $service.type }}
  {{- if ne $service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
  {{- if eq $service.type "LoadBalancer" }}
  {{- range $key, $value := pick $service "loadBalancerClass" "loadBalancerSourceRanges" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  {{- end }}
  selector: {{- include "pupca.selector" . | nindent 4 }}
  ports:
    - {name: puppet-ca, port: {{ $service.port }}, targetPort: puppet-ca}
---
# Apart from the first, so that a load balancer does not expose the metrics.
apiVersion: v1
kind: Service
{{ include "pupca.metadata" (dict "root" . "suffix" "-ops" "labels" (dict "app.kubernetes.io/component" "ops")) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "pupca.selector" . | nindent 4 }}
  ports:
    - {name: ops, port: 9140, targetPort: ops}
