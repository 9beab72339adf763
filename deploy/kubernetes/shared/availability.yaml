apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: portcullis
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: portcullis}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: portcullis
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: portcullis}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # Attacks come in waves, and a replica that leaves takes its cache of known blocks along.
    scaleDown: {stabilizationWindowSeconds: 900}
