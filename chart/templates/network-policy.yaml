{{- if .Values.networkPolicy.enabled }}
{{- $name := include "tagent.name" . }}
{{- $namespace := include "tagent.sessionNamespace" . }}
{{- $server := include "tagent.selector" (list . "server") }}
# Nothing may connect to a session, so sessions cannot reach each other. The server gets in through the API server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: {{ $name }}-sessions, namespace: {{ $namespace }} }
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to:
        - ipBlock: { cidr: 0.0.0.0/0, except: {{ toJson .Values.networkPolicy.closedRanges }} }
    {{- with .Values.networkPolicy.sessionEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
spec:
  podSelector:
    matchLabels: {{- $server | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: http }]
      from:
        - podSelector:
            matchLabels: {{- $server | nindent 14 }}
        {{- with .Values.networkPolicy.callers }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - namespaceSelector:
            matchExpressions:
              - { key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ $namespace }}] }
        {{- end }}
{{- if include "tagent.runsRedis" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-redis
spec:
  podSelector:
    matchLabels: {{- include "tagent.selector" (list . "redis") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- $server | nindent 14 }}
{{- end }}
{{- end }}
