# The whole gate: ../log-only with the response guard, and reports that are sent at once.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../log-only
  - envoyfilter.yaml
patches:
  # The EnvoyFilter brings its own logger.
  - patch: |
      $patch: delete
      apiVersion: telemetry.istio.io/v1
      kind: Telemetry
      metadata: {name: portcullis, namespace: istio-system}
