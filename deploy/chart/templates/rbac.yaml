{{- $name := include "pupca.name" . -}}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson -}}
apiVersion: v1
kind: ServiceAccount
{{ include "pupca.metadata" (dict "root" . "annotations" .Values.serviceAccountAnnotations) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pupca.metadata" (dict "root" .) }}
# pupca creates by server-side apply, which unlike a POST can be limited to one name.
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-anchor]
    verbs: [get, create, patch]
  {{- with .Values.publish.name }}
  - apiGroups: [""]
    resources: [{{ lower $.Values.publish.kind }}s]
    resourceNames: [{{ quote . }}]
    verbs: [get, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pupca.metadata" (dict "root" .) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ $subjects }}
{{- if .Values.serviceAccountRules }}
{{- $global := printf "%s:%s:token-review" .Release.Namespace $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $global }}
  labels: {{- include "pupca.labels" . | nindent 4 }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $global }}
  labels: {{- include "pupca.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $global }}}
subjects: {{ $subjects }}
{{- end }}
