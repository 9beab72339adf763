# An example. Copy the first route to the top of your application's VirtualService.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: app
  namespace: default
spec:
  hosts: [app.example.com]
  gateways: [app]
  http:
    # guarded/envoyfilter.yaml finds the route by this name.
    - name: portcullis-login
      match:
        - uri: {regex: '(?i).*(/|%..)login\b.*'}
        - uri: {exact: /.portcullis/unlock}
      # Istio retries by default, and a retry is a second guess under one reservation.
      retries: {attempts: 0}
      headers:
        response:
          # The application's time tells real accounts from invented ones.
          remove: [x-envoy-upstream-service-time]
      route:
        - destination: {host: app, port: {number: 8080}}
    - route:
        - destination: {host: app, port: {number: 8080}}
