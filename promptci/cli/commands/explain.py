from typing import Any

import click

from promptci.cli.flags import call_flags, report_flags, selection_flags, split_flags


@click.command("explain", short_help="Find the edit that broke a test.")
@click.argument("test")
@click.option("--base", metavar="REF", help="The branch or commit to compare with.  [default: the default branch]")
@selection_flags
@report_flags
@call_flags
def command(test: str, base: str | None, **flags: Any) -> int:
    """Compare the test named TEST with its merge base. If it regressed, ask again with edits taken back.

    \b
    Examples:
      promptci explain refund_window
      promptci explain refund_window evals/support.promptci.yaml --base origin/main
    """
    from functools import partial

    from promptci.app.blame import plan_one_test, record_with_blame
    from promptci.app.foreground import run_in_foreground
    from promptci.app.output import deliver
    from promptci.app.repository import open_local_repo
    from promptci.app.run import Run

    options, outputs = split_flags(flags)
    with open_local_repo(options) as repo:
        run = Run(repo, plan_one_test(repo, base, test))
        return deliver(run_in_foreground(partial(record_with_blame, run, asked=True)), outputs)
