# Reserves a slot for the attempt, or denies it.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: portcullis
  namespace: default
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: portcullis-login}
  extAuth:
    grpc:
      backendRefs:
        - {name: portcullis, namespace: portcullis, port: 9001}
      backendSettings:
        # Waiting and held calls count against these, and an overflow fails every login.
        circuitBreaker: {maxParallelRequests: 65536, maxPendingRequests: 65536}
    # A Check can wait 2 s for a slot, and a denial can be held for 5 s.
    timeout: 6s
    failOpen: false
    statusOnError: 503
    # Whole bodies only. A larger one gets 413.
    bodyToExtAuth: {maxRequestBytes: 65536}
---
# The response guard holds failed logins and sets the device cookie.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata:
  name: portcullis
  namespace: default
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: portcullis-login}
  extProc:
    - backendRefs:
        - {name: portcullis, namespace: portcullis, port: 9001}
      backendSettings:
        circuitBreaker: {maxParallelRequests: 65536, maxPendingRequests: 65536}
      messageTimeout: 6s
      failOpen: false
      statusOnError: 503
      processingMode:
        # Tells the application's replies from Envoy's own.
        response: {attributes: [response.code_details]}
        # Lets the guard ask for the body when a rule reads it.
        allowModeOverride: true
      metadata:
        accessibleNamespaces: [envoy.filters.http.ext_authz]
---
# On this route it replaces the Gateway's BackendTrafficPolicy, and so any retries that sets:
# a retry is a second guess under one reservation.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: portcullis
  namespace: default
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: portcullis-login}
  timeout:
    # The report is sent when the stream ends, and a client could keep it open.
    http: {maxStreamDuration: 30s}
