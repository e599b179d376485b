{{- $name := include "tagent.name" . }}
{{- $selector := include "tagent.selector" (list . "server") }}
{{- $hasRedis := or .Values.redis.enabled .Values.redis.existingSecret }}
{{- if and (gt (int .Values.replicas) 1) (not $hasRedis) }}
{{- fail "Replicas find each other through Redis. Set redis.enabled=true, or replicas=1." }}
{{- end }}
{{- if and .Values.existingClaim $hasRedis }}
{{- fail "Replicas cannot share a volume, and need none. Leave out existingClaim, or Redis." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  pod.json: {{ toJson .Values.sessions.podTemplate | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if $hasRedis }}
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 100% }
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- $spread := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" (fromYaml $selector)) }}
      {{- $defaults := dict "securityContext" (dict "runAsUser" 1000 "fsGroup" 1000 "fsGroupChangePolicy" "OnRootMismatch") "topologySpreadConstraints" (list $spread) }}
      {{- mergeOverwrite $defaults .Values.podSpec | toYaml | nindent 6 }}
      serviceAccountName: {{ $name }}
      # A Service named `tagent` would otherwise set TAGENT_PORT.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      containers:
        - name: server
          image: {{ required "Set image to the server's image, built from the Dockerfile and pushed to a registry." .Values.image | quote }}
          imagePullPolicy: IfNotPresent
          args: [serve, --runtime, kubernetes, --port, "3000"]
          ports:
            - { name: http, containerPort: 3000 }
          env:
            - name: TAGENT_API_KEY
              valueFrom:
                secretKeyRef: { name: {{ .Values.existingSecret | default $name }}, key: api-key }
            {{- if $hasRedis }}
            - name: TAGENT_REDIS_URL
              valueFrom:
                secretKeyRef: { name: {{ .Values.redis.existingSecret | default $name }}, key: redis-url }
            {{- else }}
            # The server keeps its records on the boxes' pods and claims, where the next server finds them.
            - name: TAGENT_KUBERNETES_INSTALLATION
              value: {{ $name | replace "." "-" | quote }}
            {{- end }}
            {{- $image := required "Set sessions.image to the sessions' image, pushed to a registry." .Values.sessions.image }}
            {{- $fixed := dict "image" $image "kubernetes_namespace" (include "tagent.sessionNamespace" .) "kubernetes_pod_template" "/etc/tagent-pod/pod.json" }}
            {{- $storage := dict }}
            {{- with .Values.sessions.storageClass }}{{ $_ := set $storage "kubernetes_storage_class" . }}{{ end }}
            {{- with .Values.sessions.storageSize }}{{ $_ := set $storage "kubernetes_storage_size" . }}{{ end }}
            {{- range $key, $value := merge $fixed .Values.settings $storage }}
            - name: TAGENT_{{ upper $key }}
              value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          # Not /healthcheck: a Redis that is away, or a busy node, is no reason to end a server's sessions.
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          {{- if $hasRedis }}
          # The Service needs a moment to stop sending requests here.
          lifecycle: { preStop: { exec: { command: [sleep, "3"] } } }
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "tagent.unprivileged" . | nindent 12 }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/tagent }
            - { name: scratch, mountPath: /tmp, subPath: tmp }
            - { name: scratch, mountPath: /home/user, subPath: home }
            - { name: template, mountPath: /etc/tagent-pod }
      volumes:
        - name: state
          {{- if .Values.existingClaim }}
          persistentVolumeClaim: { claimName: {{ .Values.existingClaim }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        - { name: scratch, emptyDir: {} }
        - { name: template, configMap: { name: {{ $name }} } }
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
