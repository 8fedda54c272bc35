apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: partita
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: partita
