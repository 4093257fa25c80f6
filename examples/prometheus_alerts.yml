---
# For the file that inspect writes with hotpath_textfile_dir. List it under rule_files in prometheus.yml.
groups:
  - name: hotpath
    rules:
      - alert: HotpathDrift
        expr: hotpath_switch_drifted == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} lacks the state that was asked for {{ $labels.switch }}."
          description: Run hotpath.linux.inspect on it. That says why, and what to do.

      - alert: HotpathJournalUnreadable
        expr: hotpath_switch_state{state="unknown"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The undo journal of {{ $labels.switch }} on {{ $labels.instance }} cannot be read."

      - alert: HotpathDecisionAged
        expr: hotpath_decision_aged == 1
        for: 1d
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} has another kernel or CPU than was measured."

      # It also finds a new host, which has no file yet. Narrow the selector to the hosts that you inspect.
      - alert: HotpathNotInspected
        expr: >-
          node_textfile_scrape_error{job="node"}
          unless on (instance) (time() - hotpath_inspect_timestamp_seconds < 26 * 3600)
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has not been inspected within a day."
