apiVersion: apps/v1
kind: Deployment
metadata:
  name: portcullis
spec:
  # The autoscaler owns the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: portcullis}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {portcullis-redis-client: "true"}
    spec:
      automountServiceAccountToken: false
      # Service links would set PORTCULLIS_* variables, which are the sidecar's settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: portcullis}
      containers:
        - name: portcullis
          image: portcullis:0.1.0
          args: [serve, --config, /etc/portcullis/portcullis.toml]
          env:
            - {name: PORTCULLIS_SECRET_FILE, value: /run/secrets/portcullis/secret}
            - {name: PORTCULLIS_STORE_FILE, value: /run/secrets/portcullis/store}
            - name: PORTCULLIS_ALTERNATE_SECRET
              valueFrom: {secretKeyRef: {name: portcullis, key: alternate-secret, optional: true}}
            - name: PORTCULLIS_UNLOCK_TOKEN
              valueFrom: {secretKeyRef: {name: portcullis, key: unlock-token, optional: true}}
            - name: PORTCULLIS_SMTP_PASSWORD
              valueFrom: {secretKeyRef: {name: portcullis, key: smtp-password, optional: true}}
          ports:
            - {name: grpc, containerPort: 9001}
            - {name: metrics, containerPort: 9003}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          # Slow to give up: restarting a replica that is merely busy helps the flood.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # The CPU limit also sets the number of threads.
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/portcullis, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/portcullis, readOnly: true}
      volumes:
        - name: config
          configMap: {name: portcullis}
        - name: secrets
          secret: {secretName: portcullis}
