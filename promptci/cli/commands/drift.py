from pathlib import Path
from typing import Any

import click

from promptci.cli.flags import FILE, run_flags, split_flags


@click.command("drift", short_help="Check whether a model has moved, or try another one.")
@click.option("--baseline", type=FILE, help="The baseline file.  [default: promptci-baseline.json]")
@click.option("--update-baseline", is_flag=True, help="Accept today's answers: write them as the baseline.")
@click.option(
    "--candidate",
    "candidates",
    metavar="MODEL",
    multiple=True,
    help="Compare today's models with this one, instead of a baseline. Repeat it to try several.",
)
@run_flags
def command(baseline: Path | None, update_baseline: bool, candidates: tuple[str, ...], **flags: Any) -> int:
    """See whether a model has moved since a baseline, or whether another could replace it. Never uses the cache.

    \b
    Examples:
      promptci drift --update-baseline
      promptci drift
      promptci drift --candidate claude-haiku-5-5
    """
    from promptci.app.drift import drift_with_file, try_candidates
    from promptci.app.output import deliver
    from promptci.app.repository import open_local_repo

    if candidates and (baseline or update_baseline):
        raise click.UsageError("--candidate compares two models and uses no baseline. Leave one of the options out.")
    if "" in candidates:
        raise click.UsageError("--candidate is empty. Name a model.")
    options, outputs = split_flags(flags)
    with open_local_repo(options) as repo:
        record = try_candidates(repo, candidates) if candidates else drift_with_file(repo, baseline, update_baseline)
        return deliver(record, outputs)
