# The example application behind Envoy and Portcullis, for trying things out:
#   docker compose -f deploy/compose.yaml up
# Add `--profile monitoring` for Prometheus and Grafana. docs/deployment.md lists the variables.
name: portcullis

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile
  # Taken from the environment when set there.
  args: [RUST_IMAGE, RUNTIME_IMAGE, PROFILE]

services:
  secrets:
    <<: *locked-down
    image: &redis ${REDIS_IMAGE:-redis:8.8.0}
    entrypoint: [sh, /make-secrets.sh]
    restart: "no"
    network_mode: none
    volumes:
      - ./compose/make-secrets.sh:/make-secrets.sh:ro
      - secrets:/run/secrets/portcullis

  # Holds the network that Envoy, Portcullis, the application and mailpit share, as in a
  # Kubernetes pod. They meet on loopback, and each can restart alone.
  pod:
    <<: *locked-down
    image: *redis
    entrypoint: [sleep, infinity]
    stop_signal: SIGKILL
    user: "65532:65532"
    ports:
      - 127.0.0.1:${HTTP_PORT:-10000}:10000
      - 127.0.0.1:${ADMIN_PORT:-9002}:9002
      - 127.0.0.1:${MAIL_PORT:-8025}:8025

  envoy:
    <<: *locked-down
    image: ${ENVOY_IMAGE:-envoyproxy/envoy:v1.40.2}
    # envoy/envoy.yaml, listening where the published port arrives.
    entrypoint: [sh, -ec]
    command:
      - |
        config=$$(sed 's|127.0.0.1, port_value: 10000|0.0.0.0, port_value: 10000|' /etc/envoy/envoy.yaml)
        exec envoy --disable-hot-restart --concurrency 2 --config-yaml "$$config"
    user: "65532:65532"
    network_mode: service:pod
    volumes:
      - ../envoy/envoy.yaml:/etc/envoy/envoy.yaml:ro
    depends_on:
      portcullis: {condition: service_healthy}
      app: {condition: service_started}

  portcullis:
    <<: *locked-down
    build: *build
    command: [serve, --config, /etc/portcullis/portcullis.toml]
    environment:
      PORTCULLIS_SECRET_FILE: /run/secrets/portcullis/secret
      PORTCULLIS_STORE_FILE: /run/secrets/portcullis/store
      PORTCULLIS_ADMIN_TOKEN_FILE: /run/secrets/portcullis/admin-token
    network_mode: service:pod
    volumes:
      - ./compose/portcullis.toml:/etc/portcullis/portcullis.toml:ro
      - secrets:/run/secrets/portcullis:ro
    depends_on:
      redis: {condition: service_healthy}

  app:
    <<: *locked-down
    build:
      <<: *build
      target: example
    network_mode: service:pod

  redis:
    <<: *locked-down
    image: *redis
    entrypoint: [sh, /etc/redis/start.sh, /run/secrets/portcullis/redis-password]
    user: redis
    healthcheck:
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cat /run/secrets/portcullis/redis-password) redis-cli --user portcullis ping | grep -q PONG
      interval: 2s
      retries: 30
    volumes:
      - ./redis:/etc/redis:ro
      - secrets:/run/secrets/portcullis:ro
      - redis:/data
    depends_on:
      secrets: {condition: service_completed_successfully}

  mailpit:
    <<: *locked-down
    image: ${MAILPIT_IMAGE:-axllent/mailpit:v1.30.1}
    environment:
      MP_SMTP_BIND_ADDR: 127.0.0.1:1025
      MP_UI_BIND_ADDR: 0.0.0.0:8025
      MP_DISABLE_VERSION_CHECK: "true"
      MP_SMTP_DISABLE_RDNS: "true"
    user: "65532:65532"
    network_mode: service:pod
    tmpfs: [/tmp]

  prometheus:
    <<: *locked-down
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *locked-down
    profiles: [monitoring]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.1}
    environment:
      # Anyone on this machine may look. There is no administrator, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/portcullis.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    tmpfs: [/tmp]
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./monitoring/dashboard.json:/etc/grafana/dashboards/portcullis.json:ro
      - grafana:/var/lib/grafana

volumes:
  secrets:
  redis:
  prometheus:
  grafana:
