apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 2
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
      # One user for Envoy and Portcullis, who share the socket.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # A native sidecar starts before Envoy and stops after it, so every login is settled.
        - name: portcullis
          restartPolicy: Always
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
            - {name: metrics, containerPort: 9003}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          # Slow to give up: restarting a sidecar that is merely busy helps the flood.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # The CPU limit also sets the number of threads.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/portcullis}
            - {name: portcullis, mountPath: /etc/portcullis, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/portcullis, readOnly: true}
      containers:
        - name: envoy
          image: envoyproxy/envoy:v1.40.2
          # envoy/envoy.yaml, listening on the pod's address and calling Portcullis on its socket.
          command: [sh, -ec]
          args:
            - |
              config=$(sed \
                -e 's|127.0.0.1, port_value: 10000|0.0.0.0, port_value: 10000|' \
                -e 's|socket_address: { address: 127.0.0.1, port_value: 9001 }|pipe: { path: /run/portcullis/grpc.sock }|' \
                /etc/envoy/envoy.yaml)
              exec envoy --disable-hot-restart --concurrency 2 --config-yaml "$config"
          ports:
            - {name: http, containerPort: 10000}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
          # Envoy stops at once on SIGTERM. It and the application wait until no more calls come.
          lifecycle: &linger
            preStop:
              sleep: {seconds: 15}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext: *restricted
          volumeMounts:
            - {name: socket, mountPath: /run/portcullis}
            - {name: envoy, mountPath: /etc/envoy, readOnly: true}
        # Your application, on 127.0.0.1:8080.
        - name: app
          image: portcullis-example:0.1.0
          lifecycle: *linger
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext: *restricted
      volumes:
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: envoy
          configMap: {name: envoy}
        - name: portcullis
          configMap: {name: app-portcullis}
        - name: secrets
          secret: {secretName: portcullis}
