from typing import Any

import click

from promptci.cli.flags import run_flags, shard_flag, split_flags


@click.command("run")
@run_flags
@shard_flag
@click.option("--update-snapshots", is_flag=True, help="Write each `snapshot` check's file from the answer.")
def command(**flags: Any) -> int:
    """Run the suites in the working tree.

    \b
    Examples:
      promptci run
      promptci run evals/support.promptci.yaml -k refund --verbose
      promptci run --model ollama/llama3.2 --junit results.xml
    """
    from promptci.app.foreground import run_in_foreground
    from promptci.app.output import deliver
    from promptci.app.planning import plan_head
    from promptci.app.repository import open_local_repo
    from promptci.app.run import Run

    options, outputs = split_flags(flags)
    with open_local_repo(options) as repo:
        return deliver(run_in_foreground(Run(repo, plan_head(repo)).record), outputs)
