---
# Variables that send the load with k6, which each client must have. Copy this file and k6.js into the folder
# where you run Ansible, and add: -e @k6.yml -e benchmark_url=http://192.0.2.1:8080/
benchmark_command: |
  k6 run --quiet --no-usage-report --address '' - <<'END_OF_SCRIPT'
  {{ lookup('ansible.builtin.file', lookup('ansible.builtin.env', 'PWD') ~ '/k6.js') }}
  END_OF_SCRIPT
