apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: partita
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: partita
  minReplicas: 3
  # Each replica opens up to 8 connections to PostgreSQL, which allows 100 by default.
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
  behavior:
    # Scale down slowly: each change rebalances the state, and a removed replica's sessions end.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - type: Pods
          value: 1
          periodSeconds: 120
