{{- $name := include "forebay.name" . }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "forebay.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}-pods
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "forebay.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "forebay.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: forebay
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --log-format, json]
          env: {{ toJson .Values.env }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: admin, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          volumeMounts:
            - {name: log, mountPath: /var/lib/forebay}
            - {name: config, mountPath: /etc/forebay/forebay.toml, subPath: forebay.toml, readOnly: true}
            {{- if .Values.secretName }}
            - {name: secrets, mountPath: /etc/forebay/secrets, readOnly: true}
            {{- end }}
            {{- if .Values.tlsSecretName }}
            - {name: tls, mountPath: /etc/forebay/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- with .Values.secretName }}
        - name: secrets
          secret: {secretName: {{ quote . }}, defaultMode: 288}  # 0440
        {{- end }}
        {{- with .Values.tlsSecretName }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 288}
        {{- end }}
  # A claim outlives its pod and the release, and the backlog with it.
  volumeClaimTemplates:
    - metadata:
        name: log
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.log.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.log.volumeSize }}}
