{{- $files := include "pupca.files" . | fromYaml -}}
{{- with .Values.autosignList }}{{ $_ := set $files "autosign.conf" (print (join "\n" .) "\n") }}{{ end -}}
apiVersion: v1
kind: ConfigMap
{{ include "pupca.metadata" (dict "root" . "suffix" "-files") }}
data: {{- toYaml $files | nindent 2 }}
