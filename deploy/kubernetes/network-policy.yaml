# The peer port, on which replicas forward calls, is protected by a key of its own. This policy also
# keeps everything but the replicas from reaching it.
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
