# Make the image with `./dev package` or the Dockerfile, and push it where the cluster can pull it.
image:
  repository: forebay
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs [lakebase], or each would read the whole of a hub.
replicas: 1

# forebay.toml, without [wal] and [admin]. example-values.yaml has one.
config: ""

# An existing Secret. The config names its keys as ${file:secrets/KEY}.
secretName: ""

log:
  volumeSize: 12Gi
  storageClassName: ""
  maxSize: 10GiB
  whenFull: pause
  keepDelivered: none

# An existing Secret of type kubernetes.io/tls, for HTTP sources. The config names its files as
# certificate_file = "tls/tls.crt" and key_file = "tls/tls.key". A source with no certificate needs
# allow_plaintext = true, which suits a mesh that encrypts the traffic between pods.
tlsSecretName: ""

# Ports of the config's HTTP sources, by name, for a Service in front of the pods that are ready.
httpPorts: {}

# For Entra workload identity, annotate the account with azure.workload.identity/client-id and
# label the pods azure.workload.identity/use: "true".
serviceAccountAnnotations: {}
podLabels: {}
podAnnotations: {}
env: []
nodeSelector: {}
tolerations: []
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
