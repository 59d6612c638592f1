# For suites that run your own code: `command`, `prompt_function` or `python` checks with third-party imports.
# The action's container does not have your dependencies, so promptci is installed beside them.
name: Prompts

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: promptci-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  prompts:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install the application
        run: pip install -r requirements.txt # or `pip install -e .`, `npm ci`, ...

      # Replace OWNER and REF. The package named `promptci` on PyPI is another project.
      # If your versions of the SDKs clash with promptci's, use `pipx install` here: a `command` needs no shared packages.
      - name: Install promptci
        run: pip install "git+https://github.com/OWNER/promptci@REF"

      - uses: actions/cache/restore@v5
        with:
          path: .promptci
          key: promptci-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: promptci-

      # `exec` lets a cancellation reach promptci, so that it can settle the budget.
      - run: exec promptci github
        env:
          GITHUB_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - uses: actions/cache/save@v5
        if: always()
        with:
          path: .promptci
          key: promptci-${{ github.run_id }}-${{ github.run_attempt }}
