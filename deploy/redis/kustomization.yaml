# Offers these files to ../kubernetes/redis: Kustomize reads no file outside a base's own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: portcullis-redis
    files: [redis.conf, portcullis.acl, start.sh]
