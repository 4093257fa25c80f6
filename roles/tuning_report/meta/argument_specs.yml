---
argument_specs:
  main:
    short_description: Write the results, decision and report of a tuning
    description:
      - Writes C(results.json), C(decision.yml) and C(report.html) on the controller, in place of earlier ones.
    options:
      tuning_report_results:
        description: What C(tune) measured, as in C(results.json).
        type: dict
        required: true
      tuning_report_dir:
        description:
          - The folder on the controller. A relative path starts at your working directory.
          - The default is C(hotpath_results_dir), or else C(hotpath-results).
        type: str
      tuning_report_summary:
        description: Whether to print the verdict table and the report's path.
        type: bool
        default: true
