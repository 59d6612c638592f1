# Checks each week that the models still answer as they did, and keeps one issue while they do not.
name: promptci drift

on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:
    inputs:
      accept-drift:
        description: Accept today's answers as the new baseline
        type: boolean
        default: false

permissions: {}

# One run at a time, and none cut short, so that there is one issue and one baseline.
concurrency:
  group: ${{ github.workflow }}
  cancel-in-progress: false

jobs:
  drift:
    runs-on: ubuntu-latest
    permissions:
      contents: write # The baseline, in the git ref refs/promptci/drift. No branch is written.
      issues: write # The drift issue and its label.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # Answers are never taken from the cache here. It carries the history that `promptci spend` reads.
      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .promptci
          key: promptci-answers-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: promptci-answers-
      - uses: OWNER/promptci@v1
        with:
          mode: drift
          accept-drift: ${{ inputs.accept-drift == true }}
          # Recording a baseline takes 10 or more samples of each case. A check takes about one.
          budget-tokens: 1000000
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/cache/save@v5
        if: always() && hashFiles('.promptci/**') != ''
        with:
          path: .promptci
          key: ${{ steps.cache.outputs.cache-primary-key }}
