global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [rules.yaml]
scrape_configs:
  - job_name: portcullis
    static_configs:
      - targets: ["pod:9003"]
