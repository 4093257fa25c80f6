---
hotpath_hosts: web1,web2,web3,web4
hotpath_traffic: live
hotpath_metrics_url: http://127.0.0.1:8080/metrics
hotpath_requests_metric: http_requests_total
hotpath_errors_metric: http_requests_total{code=~"5.."}
hotpath_latency_metric: http_request_duration_seconds
hotpath_health_url: http://127.0.0.1:8080/health
hotpath_steps: [netfilter]
hotpath_live_seconds: 180
