apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: rally
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: rally}
  minReplicas: 3
  maxReplicas: 20
  metrics:
    # Three nodes at 60% can lose one and stay within their requests.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    # Each removed pod moves its matches, so shrink slowly.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
---
# One at a time, so that a match's owner and standby are never evicted together.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rally
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rally
