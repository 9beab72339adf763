# The route that the policies attach to. Give it your Gateway, host names and backend.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: portcullis-login
  namespace: default
spec:
  parentRefs:
    - name: eg
  hostnames: [app.example.com]
  rules:
    - matches:
        # Wide on purpose: Portcullis decides which of these paths are logins.
        - path: {type: RegularExpression, value: '(?i).*(/|%..)login\b.*'}
        # An exact match in any other route would beat the pattern and skip the gate. With this
        # one, the two conflict and the older route wins: remove yours.
        - path: {type: Exact, value: /login}
        - path: {type: Exact, value: /.portcullis/unlock}
      filters:
        - type: ResponseHeaderModifier
          responseHeaderModifier:
            # The application's time tells real accounts from invented ones.
            remove: [x-envoy-upstream-service-time]
      backendRefs:
        - {name: app, port: 8080}
