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
    from promptci.app.foreground import open_job
    from promptci.app.output import deliver

    options, outputs = split_flags(flags)
    with open_job(options) as job:
        return deliver(job.preview(job.plan_head("check")), outputs)
