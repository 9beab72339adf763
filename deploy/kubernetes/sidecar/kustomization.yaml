# The application, Envoy and Portcullis in one pod. Put your own application in deployment.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: app}
    includeSelectors: true
resources:
  - ../../../envoy
  - deployment.yaml
  - service.yaml
configMapGenerator:
  - name: app-portcullis
    files: [portcullis.toml]
    # Portcullis reloads a changed file, so a new gate needs no new pods.
    options: {disableNameSuffixHash: true}
