{{- $name := include "tagent.name" . }}
{{- $namespace := include "tagent.sessionNamespace" . }}
{{- if eq $namespace .Release.Namespace }}
{{- fail "Whoever can make pods in a namespace can read its Secrets. Give sessions.namespace one of its own." }}
{{- end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    pod-security.kubernetes.io/enforce: {{ .Values.sessions.podSecurity }}
---
apiVersion: v1
kind: ResourceQuota
metadata: { name: {{ $name }}, namespace: {{ $namespace }} }
spec:
  hard: {{- toYaml .Values.sessions.quota | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: {{ $name }}, namespace: {{ $namespace }} }
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    # A server takes a box over by changing its label.
    verbs: [create, get, list, delete, patch]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # Only these say why a volume or a runtime class keeps a pod from starting.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ $name }}, namespace: {{ $namespace }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }} }
