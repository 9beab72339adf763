apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Only Envoy's port is open, so nothing in the cluster reaches the application around the gate.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: app
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: app}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 10000
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 9003
