# Takes effect once the Gateway names it in spec.infrastructure.parametersRef. If the Gateway or its
# class has an EnvoyProxy already, copy these settings there.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: portcullis
  namespace: default
spec:
  provider:
    type: Kubernetes
    kubernetes:
      envoyService:
        # With Cluster, a node's address replaces the client's.
        externalTrafficPolicy: Local
  telemetry:
    accessLog:
      settings:
        # Any setting replaces the default log, so that is listed too.
        - sinks:
            - type: File
              file: {path: /dev/stdout}
        # Reports the attempts that the guard never sees, as when the client leaves.
        - type: Route
          matches: ["'envoy.filters.http.ext_authz' in metadata.filter_metadata"]
          sinks:
            - type: ALS
              als:
                type: HTTP
                logName: portcullis
                backendRefs:
                  - {name: portcullis, namespace: portcullis, port: 9001}
                http:
                  responseHeaders: [location, x-consumer-id]
