apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: partita
spec:
  maxUnavailable: 1
  # A pod whose model does not load never gets ready, and must not hold up the draining of its node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: partita
