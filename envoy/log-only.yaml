# Envoy in front of an application on 127.0.0.1:8080, with Portcullis on 127.0.0.1:9001.
# This is envoy.yaml without the response guard: the same limits, but no trusted devices, and
# the application's replies are neither held nor made uniform. See docs/envoy.md.
static_resources:
  listeners:
  - name: public
    address:
      socket_address: { address: 127.0.0.1, port_value: 10000 }
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: public
          # As an edge proxy, Envoy drops a client's x-envoy-* headers, which could ask for retries.
          use_remote_address: true
          # Without these, //login, /%6cogin and /a/../login would miss their route.
          normalize_path: true
          merge_slashes: true
          request_headers_timeout: 10s

          route_config:
            # The application's time tells real accounts from invented ones.
            response_headers_to_remove: [x-envoy-upstream-service-time]
            virtual_hosts:
            - name: application
              domains: ["*"]
              routes:
              # A preflight holds no password. It skips Portcullis so that a page on another
              # origin can still read the 503 when Portcullis is down.
              - name: login_preflight
                match:
                  # Wide on purpose: Portcullis decides which of these paths are logins.
                  safe_regex: &login_paths { regex: '(?i).*(/|%..)login\b.*' }
                  headers:
                  - { name: ":method", string_match: { exact: OPTIONS } }
                  - { name: authorization, present_match: false }
                  - { name: x-http-method-override, present_match: false }
                  - { name: x-http-method, present_match: false }
                  - { name: x-method-override, present_match: false }
                  # An API may check a key on any method.
                  - name: ":path"
                    string_match:
                      safe_regex: &api_paths { regex: '(?i).*(/|%..)v1\b.*' }
                    invert_match: true
                route: { cluster: application }
                typed_per_filter_config: &ungated
                  envoy.filters.http.ext_authz:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                    disabled: true
              - name: login
                match: { safe_regex: *login_paths }
                # Add no retry_policy here: a retry is a second guess under one reservation.
                route:
                  cluster: application
                  # The report is sent when the stream ends, and a client could keep it open.
                  max_stream_duration: { max_stream_duration: 30s }
                  # Once the whole reply waits for the client, only this still applies.
                  flush_timeout: 30s
              # Portcullis answers the unlock link itself.
              - name: unlock
                match: { path: /.portcullis/unlock }
                direct_response: { status: 404 }
              - name: api
                match: { safe_regex: *api_paths }
                route: { cluster: application, timeout: 0s }
                typed_per_filter_config: &headers_only
                  envoy.filters.http.ext_authz:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                    check_settings: { disable_request_body_buffering: true }
              # Escaped twice or outside ASCII, a path could still be a gated one to some router.
              - name: escaped
                match:
                  safe_regex: { regex: '(?i).*%(25|[01c-f]).*' }
                route: { cluster: application, timeout: 0s }
                typed_per_filter_config: *headers_only
              - name: other
                match: { prefix: / }
                route: { cluster: application, timeout: 0s }
                typed_per_filter_config: *ungated

          http_filters:
          # Reserves a slot for the attempt, or denies it.
          - name: envoy.filters.http.ext_authz
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
              transport_api_version: V3
              grpc_service:
                envoy_grpc: { cluster_name: portcullis }
                # A Check can wait 2 s for a slot, and a denial can be held for 5 s.
                timeout: 6s
              failure_mode_allow: false
              status_on_error: { code: ServiceUnavailable }
              # Whole bodies only. A larger one gets 413.
              with_request_body:
                max_request_bytes: 65536
                allow_partial_message: false
                pack_as_bytes: true
          # Moves the application's optional verdict out of the client's sight.
          - name: envoy.filters.http.header_to_metadata
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
              response_rules:
              - header: x-portcullis-outcome
                on_header_present: { metadata_namespace: portcullis, key: outcome }
                remove: true
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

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
                  envoy_grpc: { cluster_name: portcullis }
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
                    expression: response.code_details == 'ext_authz_error'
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

  clusters:
  - name: application
    connect_timeout: 2s
    load_assignment:
      cluster_name: application
      endpoints:
      - lb_endpoints:
        - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }

  - name: portcullis
    connect_timeout: 1s
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: { http2_protocol_options: {} }
    # Waiting and held calls count against these, and an overflow fails every login.
    circuit_breakers:
      thresholds:
      - { max_requests: 65536, max_pending_requests: 65536, max_retries: 1024 }
    # With several replicas, steers calls away from one that is stopping or gone.
    health_checks:
    - grpc_health_check: {}
      timeout: 2s
      interval: 1s
      no_traffic_interval: 1s
      healthy_threshold: 1
      unhealthy_threshold: 1
    load_assignment:
      cluster_name: portcullis
      endpoints:
      - lb_endpoints:
        - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 9001 } } }

# Held replies keep their connections open, so bound them. Keep this below `ulimit -n`.
overload_manager:
  resource_monitors:
  - name: envoy.resource_monitors.global_downstream_max_connections
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
      max_active_downstream_connections: 50000
