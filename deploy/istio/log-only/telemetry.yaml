# Reports how each admitted attempt ended, up to 1 s late.
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata:
  name: portcullis
  namespace: istio-system
spec:
  selector:
    matchLabels: {istio: ingressgateway}
  accessLogging:
    # Naming any provider replaces the mesh's default, so the log on standard output is named too.
    - providers:
        - name: envoy
    - providers:
        - name: portcullis-log
      filter:
        expression: "'envoy.filters.http.ext_authz' in metadata.filter_metadata"
