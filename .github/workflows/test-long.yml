---
name: Long tests

"on":
  schedule:
    - cron: 17 3 * * 1
  workflow_dispatch:

permissions:
  contents: read

jobs:
  list:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      targets: ${{ steps.list.outputs.targets }}
    steps:
      - name: Check out
        uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: List the targets of test-long
        id: list
        shell: bash
        run: make list-long | jq --raw-input --raw-output '"targets=" + (split(" ") | tojson)' >> "$GITHUB_OUTPUT"

  test:
    needs: list
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.list.outputs.targets) }}
    steps:
      - name: Check out
        uses: actions/checkout@v4
        with:
          persist-credentials: false
          # test-upgrade takes the first release from the history.
          fetch-depth: 0

      - name: Install the Pythons of the oldest hosts and controllers
        if: matrix.target == 'test-outsider' || matrix.target == 'test-oldest-python'
        uses: actions/setup-python@v5
        with:
          python-version: |
            3.8
            3.9
            3.10
            3.12

      - name: Install k6
        if: matrix.target == 'test-load'
        uses: grafana/setup-k6-action@v1

      - name: Install Packer
        if: matrix.target == 'test-images'
        uses: hashicorp/setup-packer@v3
        with:
          version: 1.9.5

      - name: Test
        run: sudo env "PATH=$PATH" make ${{ matrix.target }}
