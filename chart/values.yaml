# Required: the server's image, built from the Dockerfile and pushed to a registry.
image: ""
imagePullSecrets: []
# More than one needs Redis.
replicas: 1
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 2Gi }
# More fields of the server's pod, such as nodeSelector or tolerations.
podSpec: {}

# A Secret of yours with the entry `api-key`. Otherwise the chart makes a key, and keeps it across upgrades.
existingSecret: ""
# Any of tagent's settings, such as `max_containers: 500` or `warm_pool: 2`.
settings: {}
# More variables for the server, as in a container's `env`.
env: []
# A PersistentVolumeClaim for the state of one server without Redis. It keeps the sessions' logs over a restart.
existingClaim: ""

service:
  type: ClusterIP
  port: 3000

sessions:
  # Required: their image, such as one built from Terminal.dockerfile.
  image: ""
  # The chart makes this namespace, and removes it with all its pods and claims. Default: the release's full name and `-sessions`.
  namespace: ""
  # `restricted` needs a `runAsUser` other than 0 in the template.
  podSecurity: baseline
  # The Pod manifest that each session's pod starts from. What it names must be in the sessions' namespace.
  podTemplate: {}
  # The class and the size of the volume on which each box keeps its work directory and home. Default: the cluster's
  # default class, if it has one. With `none`, a stopped box keeps its pod instead.
  storageClass: ""
  storageSize: 10g
  quota:
    pods: "100"
    persistentvolumeclaims: "200"
    requests.cpu: "10"
    requests.memory: 20Gi
    limits.memory: 200Gi

networkPolicy:
  enabled: true
  # Who may call the server, as a NetworkPolicy's `from`. Default: every namespace but the sessions'.
  callers: []
  # Sessions may reach the cluster's DNS, and every IPv4 address outside these ranges.
  closedRanges: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
  # More that they may reach, as a NetworkPolicy's `egress`.
  sessionEgress: []

redis:
  enabled: false
  # A Secret of yours with the entry `redis-url`. The chart then runs no Redis.
  existingSecret: ""
  image: redis:7
  # When this is full, the output that was used longest ago is dropped.
  maxMemory: 384mb
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
