# Offers envoy.yaml to deploy/kubernetes/sidecar: Kustomize reads no file outside a base's own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: envoy
    files: [envoy.yaml]
