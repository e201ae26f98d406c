apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "forebay.name" . }}
  labels: {{- include "forebay.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "forebay.labels" . | nindent 6 }}
