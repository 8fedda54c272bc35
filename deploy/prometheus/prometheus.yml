global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: partita
    static_configs:
      - targets: ["partitad:8501"]
