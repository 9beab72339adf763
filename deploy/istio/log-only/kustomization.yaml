# The gate through Istio's stable APIs alone: no response guard.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - authorization.yaml
  - telemetry.yaml
  - network.yaml
