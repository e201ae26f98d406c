{{- define "forebay.name" -}}
{{- ternary .Release.Name (printf "%s-forebay" .Release.Name) (contains "forebay" .Release.Name) | trunc 47 | trimSuffix "-" -}}
{{- end }}

{{- define "forebay.labels" -}}
app.kubernetes.io/name: forebay
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
