---
collections:
  # The test puts an archive or a git URL here.
  - name: SOURCE
