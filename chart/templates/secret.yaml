{{- $name := include "tagent.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $password := get $kept "redis-password" | b64dec | default (randAlphaNum 48) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  {{- if not .Values.existingSecret }}
  api-key: {{ get $kept "api-key" | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
  {{- if include "tagent.runsRedis" . }}
  redis-password: {{ $password | b64enc }}
  redis-url: {{ printf "redis://:%s@%s-redis:6379" $password $name | b64enc }}
  {{- end }}
