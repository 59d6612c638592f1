# Posts the comment for a fork's run of fork.yml. It has a write token, so it checks nothing out, is given
# no key, and reads the fork's record only as data. It takes effect once it is on the default branch.
name: promptci comment

on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [promptci]
    types: [completed]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion != 'cancelled' &&
      github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    permissions:
      actions: read # The other run's artifact.
      pull-requests: write # The comment.
    steps:
      # A run that stopped on a bad suite has no record. The next step then says so in an existing comment.
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: promptci-record
          path: from-fork
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/promptci@v1
        with:
          mode: comment
          record-path: from-fork/record.json
