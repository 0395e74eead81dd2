{{- include "pupca.check" . -}}
{{- $v := .Values -}}
{{- $name := include "pupca.name" . -}}
{{- $adopting := and $v.ca.create (or $v.ca.adopt.secret $v.ca.adopt.volume) -}}

{{- define "pupca.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: data, mountPath: /data}
  - {name: files, mountPath: /etc/pupca/files, readOnly: true}
  {{- if .Values.ca.existingSecret.name }}
  - {name: ca, mountPath: /etc/pupca/ca, readOnly: true}
  {{- end }}
  {{- if .Values.vault.tokenSecret }}
  - {name: vault, mountPath: /etc/pupca/vault, readOnly: true}
  {{- end }}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

apiVersion: apps/v1
kind: {{ include "pupca.kind" . }}
{{ include "pupca.metadata" (dict "root" .) }}
spec:
  replicas: {{ $v.replicas }}
  {{- if $v.database.secret }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- else }}
  serviceName: {{ $name }}-ops
  # The ordered policy would never replace a pod that does not become ready.
  podManagementPolicy: Parallel
  {{- end }}
  selector:
    matchLabels: {{- include "pupca.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "pupca.labels" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      {{- $annotations := dict "checksum/files" (print (include "pupca.files" .) (toJson $v.secrets) | sha256sum) "kubectl.kubernetes.io/default-container" "pupca" }}
      annotations: {{- merge $annotations $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      # A Service named pupca would otherwise add PUPCA_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $v.shutdownDelaySeconds 30 }}
      securityContext: {{- toYaml $v.podSecurityContext | nindent 8 }}
      {{- range $key, $value := merge (pick $v "priorityClassName" "nodeSelector" "tolerations" "affinity") (dict "imagePullSecrets" $v.image.pullSecrets) }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if $v.database.secret }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "pupca.selector" . | nindent 14 }}
      {{- end }}
      initContainers:
        - name: provision
          args: [provision]
          env:
            {{- include "pupca.provisionEnv" . | indent 12 }}
            {{- include "pupca.storeEnv" . | indent 12 }}
          {{- include "pupca.container" . | nindent 10 }}
            {{- if $adopting }}
            - {name: cadir, mountPath: /etc/pupca/cadir, readOnly: true}
            {{- end }}
      containers:
        - name: pupca
          args: [serve]
          env:
            {{- include "pupca.serveEnv" . | indent 12 }}
            {{- include "pupca.storeEnv" . | indent 12 }}
          ports:
            - {name: puppet-ca, containerPort: 8140}
            - {name: ops, containerPort: 9140}
          # Five minutes, since an unclean stop is followed by a rebuild of the index.
          startupProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: ops}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- include "pupca.container" . | nindent 10 }}
      volumes:
        - name: data
          {{- if $v.database.secret }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ $v.persistence.existingClaim | default $name | quote }}}
          {{- end }}
        - name: files
          configMap: {name: {{ $name }}-files}
        {{- range $volume, $secret := dict "ca" $v.ca.existingSecret.name "vault" $v.vault.tokenSecret }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
        {{- end }}
        {{- if $adopting }}
        - name: cadir
          {{- /* Optional, so that the Secret can be deleted once it is adopted. Without it a first start fails. */}}
          {{- $v.ca.adopt.volume | default (dict "secret" (dict "secretName" $v.ca.adopt.secret "optional" true "defaultMode" 0440)) | toYaml | nindent 10 }}
        {{- end }}
        {{- with $v.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
