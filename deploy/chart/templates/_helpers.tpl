{{- define "pupca.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-pupca") (contains "pupca" .Release.Name) -}}
{{- /* A StatefulSet's name is limited to 52 characters. */ -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "pupca.selector" -}}
app.kubernetes.io/name: pupca
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pupca.labels" -}}
{{ include "pupca.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object. Takes the root, and optionally a suffix for its name, labels and annotations. */}}
{{- define "pupca.metadata" -}}
metadata:
  name: {{ include "pupca.name" .root }}{{ .suffix }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge (include "pupca.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Annotations that stop Helm, Flux and Argo CD from deleting an object. */}}
{{- define "pupca.keep" -}}
helm.sh/resource-policy: keep
kustomize.toolkit.fluxcd.io/prune: disabled
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}

{{- define "pupca.kind" -}}
{{- /* A StatefulSet never runs two pods on the volume, even while one is stopping. */ -}}
{{ if .Values.database.secret }}Deployment{{ else }}StatefulSet{{ end }}
{{- end }}

{{/* The files that are read at start, so that changing one restarts the pods. */}}
{{- define "pupca.files" -}}
{{- $v := .Values -}}
{{- $files := dict "parent-crls.pem" $v.ca.parentCrls "legacy-ca.pem" $v.legacy.ca "vault-ca.pem" $v.vault.ca "database-ca.pem" $v.database.ca -}}
{{- range $name, $text := $files }}{{ if not $text }}{{ $_ := unset $files $name }}{{ end }}{{ end -}}
{{- toYaml $files -}}
{{- end }}

{{/* Stops on values that the schema allows one by one but that cannot work together. */}}
{{- define "pupca.check" -}}
{{- $v := .Values -}}
{{- $secret := $v.ca.existingSecret -}}
{{- if and (gt (int $v.replicas) 1) (not $v.database.secret) }}
{{- fail "More than one replica needs PostgreSQL: set database.secret to a Secret that holds its URL." }}
{{- end }}
{{- if and $v.database.secret (not (or $secret.name $v.vault.addr)) }}
{{- fail "With a database the pods have no volume to keep the CA's key on: set ca.existingSecret.name or vault.addr." }}
{{- end }}
{{- if and $v.ca.adopt.secret $v.ca.adopt.volume }}
{{- fail "Set only one of ca.adopt.secret and ca.adopt.volume." }}
{{- end }}
{{- if and $v.vault.addr (or (not $v.vault.key) (eq (empty $v.vault.role) (empty $v.vault.tokenSecret))) }}
{{- fail "vault.addr needs vault.key, and one of vault.role and vault.tokenSecret." }}
{{- end }}
{{- if and $v.legacy.url (not $v.legacy.ca) }}
{{- fail "legacy.url needs the legacy CA's bundle: add --set-file legacy.ca=ca_crt.pem." }}
{{- end }}
{{- if and $v.ingress.enabled (not $v.ingress.hosts) }}
{{- fail "Passthrough routes by name: set ingress.hosts." }}
{{- end }}
{{- if and $v.tlsRoute.enabled (not (and $v.tlsRoute.hosts $v.tlsRoute.parentRefs)) }}
{{- fail "Set tlsRoute.hosts, and tlsRoute.parentRefs to a Gateway with a Passthrough listener." }}
{{- end }}
{{- if and (eq $v.publish.kind "Secret") $v.publish.name (has $v.publish.name (list $secret.name $v.ca.adopt.secret $v.database.secret $v.vault.tokenSecret)) }}
{{- fail "publish.name is a Secret that pupca reads: choose another name." }}
{{- end }}
{{- if and (eq $v.publish.kind "ConfigMap") (has $v.publish.name (list (print (include "pupca.name" .) "-anchor") (print (include "pupca.name" .) "-files"))) }}
{{- fail "publish.name is a ConfigMap that the chart uses: choose another name." }}
{{- end }}
{{- end }}
