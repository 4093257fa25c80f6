---
# Left relative, it would resolve against the installed collection.
__tuning_report_dir: "{{ tuning_report_dir | expanduser | realpath }}"
__tuning_report_results: "{{ tuning_report_results | hotpath.linux._readable('results.json') }}"
