apiVersion: v1
kind: Service
metadata:
  name: portcullis
spec:
  selector: {app.kubernetes.io/name: portcullis}
  ports:
    - {name: grpc, port: 9001, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
# For an Envoy without a control plane (STRICT_DNS). Through a cluster IP, its long-lived HTTP/2
# connections would stay with whichever replicas they reached first.
apiVersion: v1
kind: Service
metadata:
  name: portcullis-replicas
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: portcullis}
  ports:
    - {name: grpc, port: 9001, targetPort: grpc}
    - {name: http-metrics, port: 9003, targetPort: metrics}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: portcullis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: portcullis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {portcullis-client: "true"}
      ports:
        - port: grpc
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: metrics
