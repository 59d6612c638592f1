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
    from promptci.app.foreground import open_job, run_plan
    from promptci.app.output import deliver

    options, outputs = split_flags(flags)
    with open_job(options) as job:
        plan = job.plan_head()
        return deliver(run_plan(job, plan), outputs)
