# One check, comment and budget for each service. A service whose prompts did not change calls no model
# and posts nothing, so no `paths` filter is needed, and every check can be required.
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
    strategy:
      fail-fast: false
      matrix:
        service: [billing, support]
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
          key: promptci-service-${{ matrix.service }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: promptci-service-${{ matrix.service }}-
      - uses: OWNER/promptci@v1
        with:
          paths: services/${{ matrix.service }}
          comment-key: ${{ matrix.service }}
          budget-tokens: 200000
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # Saved on failure too, so that the push that fixes it pays only for what is new.
      - uses: actions/cache/save@v5
        if: always() && hashFiles('.promptci/**') != ''
        with:
          path: .promptci
          key: ${{ steps.cache.outputs.cache-primary-key }}
