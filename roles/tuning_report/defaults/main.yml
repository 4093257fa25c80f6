---
tuning_report_dir: "{{ hotpath_results_dir | default('hotpath-results') }}"
tuning_report_summary: true
