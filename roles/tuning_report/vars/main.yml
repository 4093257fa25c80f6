---
# Left relative, it would resolve against the installed collection.
__tuning_report_dir: "{{ tuning_report_dir | expanduser | realpath }}"
# tune writes results.json itself.
__tuning_report_files: "{{ ([] if __tuning_report_of_tune | default(false) else ['results.json']) + ['decision.yml', 'report.html'] }}"
