from typing import Any

import click

from promptci.cli.flags import report_flags, selection_flags, split_flags


@click.command("check", short_help="Validate the suites and contracts, with no key.")
@selection_flags
@report_flags
def command(**flags: Any) -> int:
    """Validate the suites and their contracts. Needs no key and calls no model.

    \b
    Examples:
      promptci check
      promptci check evals/ --require-pinned
    """
    from promptci.app.output import deliver
    from promptci.app.planning import plan_head
    from promptci.app.repository import open_local_repo
    from promptci.app.run import Run

    options, outputs = split_flags(flags)
    with open_local_repo(options) as repo:
        run = Run(repo, plan_head(repo, "check"))
        return deliver(run.finish(run.preview()), outputs)
