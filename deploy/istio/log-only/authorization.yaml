# Sends logins and API calls to Portcullis. Istio compares paths with their case and has no
# patterns, so every spelling is listed:  echo /{l,L}{o,O}{g,G}{i,I}{n,N}\*
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: portcullis
  namespace: istio-system
spec:
  selector:
    matchLabels: {istio: ingressgateway}
  action: CUSTOM
  provider:
    name: portcullis
  rules:
    - to:
        - operation:
            paths: [
              /login*, /logiN*, /logIn*, /logIN*, /loGin*, /loGiN*, /loGIn*, /loGIN*,
              /lOgin*, /lOgiN*, /lOgIn*, /lOgIN*, /lOGin*, /lOGiN*, /lOGIn*, /lOGIN*,
              /Login*, /LogiN*, /LogIn*, /LogIN*, /LoGin*, /LoGiN*, /LoGIn*, /LoGIN*,
              /LOgin*, /LOgiN*, /LOgIn*, /LOgIN*, /LOGin*, /LOGiN*, /LOGIn*, /LOGIN*,
              # What some routers also take for /login: /a/..;/login, /%2flogin and the like.
              "*/login", "*%2flogin", "*%2Flogin", /%*,
              /.portcullis/unlock,
              # With an [[api]] gate, add its prefix: /v1/*, /V1/*
            ]
