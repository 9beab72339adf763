# Portcullis as a service of its own, for gateways that cannot take a sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: portcullis}
    includeTemplates: true
resources:
  - deployment.yaml
  - availability.yaml
  - network.yaml
configMapGenerator:
  - name: portcullis
    files: [portcullis.toml]
    # Portcullis reloads a changed file, so a new gate needs no new pods.
    options: {disableNameSuffixHash: true}
