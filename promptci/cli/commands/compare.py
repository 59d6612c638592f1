from typing import Any

import click

from promptci.cli.flags import cost_flag, run_flags, shard_flag, split_flags


@click.command("compare", short_help="Show what your change breaks, fixes and costs.")
@click.option("--base", metavar="REF", help="The branch or commit to compare with.  [default: the default branch]")
@click.option(
    "--scope",
    type=click.Choice(["changed", "all"]),
    default="changed",
    show_default=True,
    help="`all` runs the unchanged cases too.",
)
@cost_flag
@run_flags
@shard_flag
def command(base: str | None, **flags: Any) -> int:
    """Compare the working tree with its merge base, calling only the cases that changed.

    \b
    Examples:
      promptci compare
      promptci compare --base origin/main -k refund_window
      promptci compare --dry-run
    """
    from promptci.app.foreground import run_in_foreground
    from promptci.app.output import deliver
    from promptci.app.planning import plan_against
    from promptci.app.repository import open_local_repo
    from promptci.app.run import Run

    options, outputs = split_flags(flags)
    with open_local_repo(options) as repo:
        return deliver(run_in_foreground(Run(repo, plan_against(repo, base)).record), outputs)
