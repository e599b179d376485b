{{- if include "tagent.runsRedis" . }}
{{- $name := include "tagent.name" . }}
{{- $selector := include "tagent.selector" (list . "redis") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-redis
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: redis, port: 6379 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-redis
spec:
  # It keeps nothing on disk: the servers fill an empty one again. Two at once would split them.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsUser: 999 }
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      # If Redis and a replica die together, nobody knows whose that replica's pods were.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "tagent.selector" (list . "server") | nindent 20 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          imagePullPolicy: IfNotPresent
          command: [redis-server]
          args: [--save, "", --requirepass, $(PASSWORD), --maxmemory, {{ .Values.redis.maxMemory | quote }}, --maxmemory-policy, volatile-lru]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: {{ $name }}, key: redis-password }
          readinessProbe:
            tcpSocket: { port: 6379 }
            periodSeconds: 2
          livenessProbe:
            tcpSocket: { port: 6379 }
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          securityContext: {{- include "tagent.unprivileged" . | nindent 12 }}
{{- end }}
