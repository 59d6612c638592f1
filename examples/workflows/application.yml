# For suites that run your own code: `command`, `prompt_function` or `python` checks with third-party imports.
# The action's container does not have your dependencies, so promptci is installed beside them.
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

      # Replace OWNER. The package named `promptci` on PyPI is another project.
      # If your versions of the SDKs clash with promptci's, use `pipx install` here: a `command` needs no shared packages.
      - name: Install promptci
        run: pip install "git+https://github.com/OWNER/promptci@v1"

      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .promptci
          key: promptci-answers-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: promptci-answers-

      # `exec` lets a cancellation reach promptci, so that it can settle the budget.
      - run: exec promptci github
        env:
          INPUT_FAIL_ON: regression # Each of the action's inputs is a variable like this.
          GITHUB_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - uses: actions/cache/save@v5
        if: always() && hashFiles('.promptci/**') != ''
        with:
          path: .promptci
          key: ${{ steps.cache.outputs.cache-primary-key }}
