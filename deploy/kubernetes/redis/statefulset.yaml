apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: portcullis-redis
spec:
  serviceName: portcullis-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: portcullis-redis}
  template:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:8.8.0
          command: [sh, /etc/redis/start.sh, /run/secrets/portcullis/redis-password]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: redis}
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/redis, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/portcullis, readOnly: true}
      volumes:
        - name: config
          configMap: {name: portcullis-redis}
        - name: secrets
          secret:
            secretName: portcullis
            items:
              - {key: redis-password, path: redis-password}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
