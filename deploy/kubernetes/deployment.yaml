apiVersion: apps/v1
kind: Deployment
metadata:
  name: partita
spec:
  # The autoscaler sets the number of replicas.
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  minReadySeconds: 5
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Covers the preStop pause, handing the state to other replicas, and --shutdown_grace.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: partita
      containers:
        - name: partitad
          image: partita
          command: [partitad]
          args:
            - --listen=0.0.0.0:8500
            - --rest_api_port=8501
            - --peer_listen=0.0.0.0:8502
            - --peer_host=$(POD_IP)
            - --store=$(STORE)
            - --tokens_file=/etc/partita/tokens
            - --shutdown_grace=20s
            - --log_format=json
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: STORE
              valueFrom:
                secretKeyRef:
                  name: partita
                  key: store
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: partita
                  key: password
          ports:
            - name: grpc
              containerPort: 8500
            - name: http
              containerPort: 8501
            - name: peers
              containerPort: 8502
          # The daemon derives its thread count and memory budgets from these limits.
          resources:
            requests:
              cpu: "2"
              memory: 2Gi
            limits:
              cpu: "2"
              memory: 2Gi
          # The ports open once the models are loaded. Probes that restart a pod must use /healthz:
          # /readyz, gRPC health and `partita health` also fail for a bad model, which a restart
          # would not mend.
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 150
          # Neither probe depends on PostgreSQL, so stateless calls go on during a database outage.
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Gives proxies time to learn that the pod is terminating, before it refuses calls.
            preStop:
              sleep:
                seconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tokens
              mountPath: /etc/partita
              readOnly: true
      volumes:
        - name: tokens
          secret:
            secretName: partita
            defaultMode: 0440
            items:
              - key: tokens
                path: tokens
