apiVersion: v1
kind: Service
metadata:
  name: portcullis-redis
spec:
  selector: {app.kubernetes.io/name: portcullis-redis}
  ports:
    - {name: tcp-redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: portcullis-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: portcullis-redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {portcullis-redis-client: "true"}
      ports:
        - port: redis
