---
__benchmark_clients: "{{ [benchmark_clients] | flatten | join(',') | split(',') | map('trim') | select | list }}"
