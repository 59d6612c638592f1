name: promptci
description: Review prompt changes like code, with pass/fail and cost against the base branch, inside a token budget.
branding:
  icon: check-circle
  color: green

inputs:
  github-token:
    description: The token that fetches the base and writes the comment or the drift issue.
    default: ${{ github.token }}
  paths:
    description: Suites, folders or patterns, one a line. Without it, every suite in the repository.
  working-directory:
    description: The folder that `paths` start from. Set it if the checkout step has a `path`.
  mode:
    description: "`auto` chooses by the event. Or `compare`, `run`, `check`, `drift`, or `comment` to post a fork's report."
    default: auto
  model:
    description: Use this model in every suite.
  budget-tokens:
    description: The most tokens billed over all pushes to a pull request, or in one run elsewhere. Without it, the budget in `promptci.yaml`, or 500,000.
  budget-usd:
    description: The same in dollars. Without it, the budget in `promptci.yaml`, or no limit.
  max-cost-increase:
    description: Fail if suite cost rises by more than this percentage, beyond noise.
  scope:
    description: "`changed` or `all` cases. Without it, `changed`, but `all` for the pull request that adds promptci."
  fail-on:
    description: "`regression` fails the step on the verdicts `fail` and `incomplete`. `failure` also does on any failing case, and implies `scope: all`. `never` only reports."
    default: regression
  require-pinned:
    description: Refuse a model id that is known to be an alias. The base may still use one.
    default: "true"
  comment:
    description: Keep the comment, or the drift issue. With `false`, the budget is for each run.
    default: "true"
  comment-key:
    description: Each key has its own comment and budget, and its own drift baseline and issue.
    default: default
  junit-path:
    description: Where to write JUnit XML.
    default: promptci-results/junit.xml
  summary-path:
    description: Where to write the Markdown summary.
    default: promptci-results/summary.md
  record-path:
    description: "Where to write the record, or to read it with `mode: comment`. Shards' records go in the same folder."
    default: promptci-results/record.json
  html-path:
    description: Where to write the HTML report. Without it, none is written.
  cache-dir:
    description: Where to keep cached answers. Without it, `.promptci` at the repository's root.
  concurrency:
    description: The most calls in flight at once. Without it, rate control chooses.
  timeout:
    description: The seconds that one call may take. Without it, 120, or more for a large `max_tokens`.
  accept-drift:
    description: "Record today's answers as the drift baseline. Implies `mode: drift`."
    default: "false"
  candidate:
    description: "Compare each suite's model with this one, or with each of several, set apart by commas. Implies `mode: drift`."
  shard:
    description: This job's part in a run split over a matrix, as `plan/N`, `I/N` or `merge`.
  lease:
    description: The plan job's `lease` output, for the shards and the merge.

outputs:
  verdict:
    description: "`pass`, `fail` or `incomplete`, or `error` for bad input."
  passed:
    description: The number of cases that pass on head. An unchanged case counts only if its result is cached.
  failed:
    description: The number of cases that fail on head.
  regressed:
    description: The number of cases that the change is proven to break. Proving stops at about ten.
  fixed:
    description: The number of cases that the change mended.
  metrics:
    description: A JSON list of each suite's metrics, with `suite`, `model`, `name`, `rows`, `base`, `head`, `change`, `interval` and `blocks`.
  tokens-spent:
    description: The tokens that this run was billed.
  usd-spent:
    description: The dollars that this run was billed. Empty if a price is unknown.
  junit-path:
    description: The JUnit file, from the workspace.
  summary-path:
    description: The Markdown summary, from the workspace.
  record-path:
    description: The record, from the workspace.
  html-path:
    description: The HTML report, from the workspace.
  comment-url:
    description: The comment's address, if this run wrote it.
  lease:
    description: From a plan job, the budget that the shards may spend.
  shards:
    description: From a plan job, the shards as a JSON list for a matrix.

runs:
  using: docker
  image: Dockerfile
