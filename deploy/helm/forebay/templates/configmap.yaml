{{- $config := required "set `config`, as in example-values.yaml" .Values.config }}
{{- if and (gt (int .Values.replicas) 1) (contains "eventhubs" (lower $config)) (not (contains "[lakebase]" (lower $config))) }}
{{- fail "replicas that read a hub need [lakebase] in the config, to divide its partitions" }}
{{- end }}
{{- if and .Values.httpPorts (not (regexMatch "certificate_file|allow_plaintext" (lower $config))) }}
{{- fail "an HTTP source needs certificate_file and key_file (see tlsSecretName), or allow_plaintext = true" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "forebay.name" . }}
  labels: {{- include "forebay.labels" . | nindent 4 }}
data:
  forebay.toml: |
    [wal]
    path = "/var/lib/forebay/log"
    max_size = {{ .Values.log.maxSize | quote }}
    when_full = {{ .Values.log.whenFull | quote }}
    keep_delivered = {{ .Values.log.keepDelivered | quote }}

    [admin]
    listen = "0.0.0.0:9464"
    {{- $config | nindent 4 }}
