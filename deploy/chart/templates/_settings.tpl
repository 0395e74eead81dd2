{{/* Turns a dict of flags into PUPCA_* variables, which `kubectl exec … pupca` inherits. Empty values are left out. */}}
{{- define "pupca.env" -}}
{{- range $flag, $value := . }}
{{- /* Numbers from a values file are floats, which print as 1e+06 unless they go through JSON. */ -}}
{{- $text := ternary (toJson $value) (join "," $value) (kindIs "float64" $value) }}
{{- if $text }}
- name: PUPCA_{{ $flag | upper | replace "-" "_" }}
  value: {{ $text | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* Where the ledger and the key are: both containers need these. */}}
{{- define "pupca.storeEnv" -}}
{{- $v := .Values -}}
{{- $flags := dict "log-format" (get $v.settings "log-format" | default "json") -}}
{{- with $v.ca.existingSecret }}
{{- if and .name (not $v.vault.addr) }}
{{- $_ := set $flags "ca-key" (print "/etc/pupca/ca/" .key) }}
{{- if .passphrase }}{{ $_ := set $flags "ca-passphrase-file" (print "/etc/pupca/ca/" .passphrase) }}{{ end }}
{{- end }}
{{- end }}
{{- with $v.vault }}
{{- if .addr }}
{{- $_ := merge $flags (dict "vault-addr" .addr "vault-key" .key "vault-mount" .mount "vault-role" .role "vault-auth-mount" .authMount) }}
{{- if .tokenSecret }}{{ $_ := set $flags "vault-token-file" "/etc/pupca/vault/token" }}{{ end }}
{{- if .ca }}{{ $_ := set $flags "vault-ca" "/etc/pupca/files/vault-ca.pem" }}{{ end }}
{{- end }}
{{- end }}
{{- if and $v.database.secret $v.database.ca }}{{ $_ := set $flags "database-ca" "/etc/pupca/files/database-ca.pem" }}{{ end }}
{{- include "pupca.env" $flags }}
{{- with $v.database.secret }}
- name: PUPCA_DATABASE_URL
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: {{ quote $v.database.key }}}
{{- end }}
{{- with $v.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Where the CA comes from, at the first start. */}}
{{- define "pupca.provisionEnv" -}}
{{- $ca := .Values.ca -}}
{{- $flags := dict "anchor" (print (include "pupca.name" .) "-anchor") -}}
{{- if not $ca.create }}
{{- $_ := set $flags "no-create" "true" }}
{{- else if or $ca.adopt.secret $ca.adopt.volume }}
{{- $_ := set $flags "from-cadir" (ternary "/etc/pupca/cadir" "/etc/pupca/cadir/cadir.tar.gz" (empty $ca.adopt.secret)) }}
{{- else if and $ca.existingSecret.name $ca.existingSecret.certificate }}
{{- $_ := set $flags "ca-cert" (print "/etc/pupca/ca/" $ca.existingSecret.certificate) }}
{{- with $ca.existingSecret.chain }}{{ $_ := set $flags "ca-chain" (print "/etc/pupca/ca/" .) }}{{ end }}
{{- else }}
{{- $_ := merge $flags (dict "ca-name" $ca.name "key-type" $ca.keyType) }}
{{- end }}
{{- if $ca.parentCrls }}{{ $_ := set $flags "ca-crl" "/etc/pupca/files/parent-crls.pem" }}{{ end }}
{{- if $ca.withoutParentCrls }}{{ $_ := set $flags "without-parent-crls" "true" }}{{ end }}
{{- include "pupca.env" $flags }}
{{- end }}

{{- define "pupca.serveEnv" -}}
{{- $v := .Values -}}
{{- $service := include "pupca.name" . -}}
{{- $local := print $service "." .Release.Namespace -}}
{{- $names := $v.names -}}
{{- range list $v.ingress $v.tlsRoute }}{{ if .enabled }}{{ $names = concat $names .hosts }}{{ end }}{{ end -}}
{{- $names = concat $names (list (print $local ".svc") (print $local ".svc." $v.clusterDomain) $local $service "localhost") -}}
{{- $autosign := $v.autosign -}}
{{- if $v.autosignList }}{{ $autosign = append $autosign "list:/etc/pupca/files/autosign.conf" }}{{ end -}}
{{- $flags := dict "listen" "0.0.0.0:8140" "ops-listen" "0.0.0.0:9140" "name" (uniq $names) "autosign" $autosign "reserve" $v.reserve "legacy-url" $v.legacy.url -}}
{{- if $v.legacy.ca }}{{ $_ := set $flags "legacy-ca" "/etc/pupca/files/legacy-ca.pem" }}{{ end -}}
{{- with $v.serviceAccountRules }}
{{- $rules := list }}
{{- range . }}
{{- $rule := printf "%s/%s=%s" (.namespace | default $.Release.Namespace) .name .certnames }}
{{- $rules = append $rules (list $rule (join "+" .altNames) | compact | join "=") }}
{{- end }}
{{- $_ := merge $flags (dict "service-account" $rules "service-account-audience" $v.serviceAccountAudience) }}
{{- end }}
{{- with $v.publish.name }}{{ $_ := set $flags "publish" (print (lower $v.publish.kind) "/" .) }}{{ end -}}
{{- /* With one pod there is nowhere else to send agents, so a delay would only lengthen the gap. */ -}}
{{- if $v.database.secret }}{{ $_ := set $flags "shutdown-delay" (printf "%ds" (int $v.shutdownDelaySeconds)) }}{{ end -}}
{{- range $flag, $value := omit $v.settings "log-format" }}{{ $_ := set $flags $flag $value }}{{ end -}}
{{- include "pupca.env" $flags }}
{{- end }}
