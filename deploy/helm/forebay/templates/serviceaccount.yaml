apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "forebay.name" . }}
  labels: {{- include "forebay.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
