# One persistent Redis, for a cluster that has none. Logins are denied while it restarts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: portcullis-redis}
    # Not includeSelectors, which would also rewrite whom the NetworkPolicy admits.
    includeTemplates: true
resources:
  - ../../redis
  - statefulset.yaml
  - network.yaml
