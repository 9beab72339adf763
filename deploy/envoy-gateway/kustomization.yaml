apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - route.yaml
  - policies.yaml
  - proxy.yaml
  - access.yaml
