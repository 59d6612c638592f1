# Splits a large run over four jobs, under one budget, with one comment. Make `promptci` the required check.
# Inputs that choose cases, such as `paths` and `model`, go on both `plan` and `shard`.
name: promptci

on:
  pull_request:
  merge_group:

permissions: {}

# A run is left to finish, because a shard that is cancelled before it starts is charged its whole share.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: false

jobs:
  plan:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # The comment, which also keeps the budget.
    outputs:
      lease: ${{ steps.plan.outputs.lease }}
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/promptci@v1
        id: plan
        with:
          shard: plan/4
          budget-tokens: 5000000

  shard:
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .promptci
          key: promptci-shard-${{ strategy.job-index }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: promptci-shard-${{ strategy.job-index }}-
      - uses: OWNER/promptci@v1
        with:
          shard: ${{ matrix.shard }}
          lease: ${{ needs.plan.outputs.lease }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # Saved on failure too, so that the push that fixes it pays only for what is new.
      - uses: actions/cache/save@v5
        if: always() && hashFiles('.promptci/**') != ''
        with:
          path: .promptci
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: promptci-shard-${{ strategy.job-index }}-${{ github.run_attempt }}
          path: promptci-results/shard-*.json

  promptci:
    needs: [plan, shard]
    # A skipped job counts as passed, and would leave the lease unsettled.
    if: always()
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write # The comment, which also keeps the budget.
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: promptci-shard-*
          path: promptci-results
      - uses: OWNER/promptci@v1
        if: always()
        with:
          shard: merge
          lease: ${{ needs.plan.outputs.lease }}
