{{- define "tagent.name" -}}
{{- ternary .Release.Name (printf "%s-tagent" .Release.Name) (contains "tagent" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "tagent.sessionNamespace" -}}
{{- .Values.sessions.namespace | default (printf "%s-sessions" (include "tagent.name" .)) -}}
{{- end }}

{{/* Not empty if the chart runs a Redis of its own. */}}
{{- define "tagent.runsRedis" -}}
{{- if and .Values.redis.enabled (not .Values.redis.existingSecret) }}yes{{ end -}}
{{- end }}

{{/* Takes a list: the root context, and `server` or `redis`. */}}
{{- define "tagent.selector" -}}
app.kubernetes.io/name: tagent
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tagent.unprivileged" -}}
runAsNonRoot: true
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
seccompProfile: { type: RuntimeDefault }
{{- end }}
