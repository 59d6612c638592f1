# Can we move to another model? Run it from the Actions tab, and read the answer in the job's summary.
name: promptci upgrade

on:
  workflow_dispatch:
    inputs:
      candidate:
        description: The model to try, such as claude-sonnet-5-6
        type: string
        required: true

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}-${{ inputs.candidate }}
  cancel-in-progress: true

jobs:
  upgrade:
    runs-on: ubuntu-latest
    permissions:
      contents: read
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
          candidate: ${{ inputs.candidate }}
          budget-tokens: 500000
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/cache/save@v5
        if: always() && hashFiles('.promptci/**') != ''
        with:
          path: .promptci
          key: ${{ steps.cache.outputs.cache-primary-key }}
