# What Istio's own APIs cannot say. It follows envoy/envoy.yaml, but for the matcher that spares
# denials a call to the guard: Istio's build of Envoy may lack it.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: portcullis
  namespace: istio-system
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
    # The response guard holds failed logins and sets the device cookie. Routes opt in.
    - applyTo: HTTP_FILTER
      match: &router
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: portcullis.guard
          disabled: true
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
            grpc_service:
              envoy_grpc: &portcullis
                cluster_name: outbound|9001||portcullis.portcullis.svc.cluster.local
                # The default is the cluster name, which is no valid host name.
                authority: portcullis.portcullis.svc.cluster.local
            failure_mode_allow: false
            message_timeout: 6s
            processing_mode: { request_header_mode: SKIP, response_header_mode: SEND }
            # Lets the guard ask for the body when a rule reads it.
            allow_mode_override: true
            # Tells the application's replies from Envoy's own.
            response_attributes: [response.code_details]
            metadata_options:
              forwarding_namespaces:
                untyped: [envoy.filters.http.ext_authz, portcullis]

    # Moves the application's optional verdict out of the client's sight.
    - applyTo: HTTP_FILTER
      match: *router
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.header_to_metadata
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
            response_rules:
            - header: x-portcullis-outcome
              on_header_present: { metadata_namespace: portcullis, key: outcome }
              remove: true

    - applyTo: NETWORK_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager}
      patch:
        # A merge appends to lists, so the gateway keeps its other logs.
        operation: MERGE
        value:
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
            # Reports how each admitted attempt ended.
            access_log:
            - name: envoy.access_loggers.http_grpc
              filter:
                metadata_filter:
                  matcher:
                    filter: envoy.filters.http.ext_authz
                    path: [{ key: ticket }]
                    value: { present_match: true }
                  match_if_key_not_found: false
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
                common_config:
                  log_name: portcullis
                  transport_api_version: V3
                  grpc_service:
                    envoy_grpc: *portcullis
                  # Sends each entry at once. 0 would buffer without bound.
                  buffer_size_bytes: 1
                  # Carries entries over a restart of Portcullis.
                  grpc_stream_retry_policy:
                    num_retries: 100
                    retry_back_off: { base_interval: 0.1s, max_interval: 0.5s }
                # Keep in step with server.logged_headers. Never log set-cookie: it holds sessions.
                additional_response_headers_to_log: [location, x-consumer-id]

            # With Portcullis unreachable, answer as it does when its store is. The body is fixed,
            # so any origin may read it.
            local_reply_config:
              mappers:
              - filter:
                  extension_filter:
                    name: envoy.access_loggers.extension_filters.cel
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                      expression: >-
                        response.code_details == 'ext_authz_error' ||
                        response.code_details.startsWith('ext_proc_error')
                status_code: 503
                body:
                  inline_string: '{"error":"authentication_failed","message":"Invalid credentials"}'
                body_format_override:
                  text_format_source: { inline_string: "%LOCAL_REPLY_BODY%" }
                  content_type: application/json
                headers_to_add:
                - header: { key: retry-after, value: "1" }
                - header: { key: cache-control, value: no-store }
                - header: { key: access-control-allow-origin, value: "%REQ(origin)%" }
                - header: { key: access-control-allow-credentials, value: "true" }
                - header: { key: access-control-expose-headers, value: retry-after }

    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route: {name: portcullis-login}
      patch:
        operation: MERGE
        value:
          route:
            # The report is sent when the stream ends, and a client could keep it open.
            max_stream_duration: { max_stream_duration: 30s }
            # Once the whole reply waits for the client, only this still applies.
            flush_timeout: 30s
          typed_per_filter_config:
            portcullis.guard:
              "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
              config: {}
