apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: portcullis-from-envoy-gateway
  namespace: portcullis
spec:
  from:
    - {group: gateway.envoyproxy.io, kind: SecurityPolicy, namespace: default}
    - {group: gateway.envoyproxy.io, kind: EnvoyExtensionPolicy, namespace: default}
  to:
    - {group: "", kind: Service, name: portcullis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: portcullis-from-envoy-gateway
  namespace: portcullis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: portcullis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: envoy-gateway-system}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: envoy
              gateway.envoyproxy.io/owning-gateway-name: eg
              gateway.envoyproxy.io/owning-gateway-namespace: default
      ports:
        - port: grpc
