# For suites that run your own code: `command`, `prompt_function` or `python` checks with third-party imports.
# The action's container does not have your dependencies, so this uses the native action, which runs on the job's Python.
name: promptci

on:
  pull_request:
  merge_group:

permissions: {}

# One run at a time for each pull request, so that two runs never lease the same budget.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  promptci:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # The comment, which also keeps the budget.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install the application
        run: pip install -r requirements.txt # or `pip install -e .`, `npm ci`, ...

      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .promptci
          key: promptci-answers-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: promptci-answers-

      - uses: OWNER/promptci/native@v1 # Replace OWNER.
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - uses: actions/cache/save@v5
        if: always() && hashFiles('.promptci/**') != ''
        with:
          path: .promptci
          key: ${{ steps.cache.outputs.cache-primary-key }}
