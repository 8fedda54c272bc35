# A Service balances connections. To balance the calls of one connection, put a gRPC proxy in front.
apiVersion: v1
kind: Service
metadata:
  name: partita
spec:
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
      appProtocol: kubernetes.io/h2c
    - name: http
      port: 8501
      targetPort: http
---
# For TensorFlow's sessions and eager contexts, which must stay on one replica.
apiVersion: v1
kind: Service
metadata:
  name: partita-sessions
spec:
  sessionAffinity: ClientIP
  sessionAffinityConfig:
    clientIP:
      # The default of --session_idle_timeout, and the most that Kubernetes allows.
      timeoutSeconds: 86400
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
