# Reviews the prompt changes of every pull request.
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
      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .promptci
          key: promptci-answers-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: promptci-answers-
      # A pull request may spend 500,000 tokens. Change that with `budget` in promptci.yaml, or the input `budget-tokens`.
      - uses: OWNER/promptci@v1
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # Saved on failure too, so that the push that fixes it pays only for what is new.
      - uses: actions/cache/save@v5
        if: always() && hashFiles('.promptci/**') != ''
        with:
          path: .promptci
          key: ${{ steps.cache.outputs.cache-primary-key }}
