apiVersion: 1
providers:
  - name: partita
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
