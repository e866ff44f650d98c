global:
  scrape_interval: 15s
  scrape_timeout: 14s
  evaluation_interval: 15s

rule_files:
  - rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: tailchain
    authorization:
      credentials_file: /run/secrets/read_token
    # Docker's DNS gives an address for each replica.
    dns_sd_configs:
      - { names: [api], type: A, port: 8000, refresh_interval: 15s }
