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
  # Each has up to 8 connections, and PostgreSQL allows 100 by default.
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
  behavior:
    # Every change moves containers, and a replica that goes ends its sessions.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - type: Pods
          value: 1
          periodSeconds: 120
