# The peers' port has a key of its own, but only replicas need to reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: partita
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: partita
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: grpc
        - port: http
    - ports:
        - port: peers
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: partita
