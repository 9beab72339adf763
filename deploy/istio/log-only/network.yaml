apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: portcullis-from-istio
  namespace: portcullis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: portcullis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: istio-system}
          podSelector:
            matchLabels: {istio: ingressgateway}
      ports:
        - port: grpc
