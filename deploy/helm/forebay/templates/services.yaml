{{- $name := include "forebay.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-pods
  labels: {{- include "forebay.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A pod whose log is full is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector: {{- include "forebay.labels" . | nindent 4 }}
  ports:
    - {name: admin, port: 9464}
{{- if .Values.httpPorts }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "forebay.labels" . | nindent 4 }}
spec:
  selector: {{- include "forebay.labels" . | nindent 4 }}
  ports:
    {{- range $source, $port := .Values.httpPorts }}
    - {name: {{ quote $source }}, port: {{ $port }}}
    {{- end }}
{{- end }}
