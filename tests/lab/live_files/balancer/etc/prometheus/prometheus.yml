---
global:
  scrape_interval: 1s
scrape_configs:
  - job_name: api
    static_configs:
      - targets: ["web1:8080", "web2:8080", "web3:8080", "web4:8080"]
