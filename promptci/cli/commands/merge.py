import os
from pathlib import Path
from typing import Any

import click

from promptci.cli.flags import EXISTING_FILE, cost_flag, report_flags, split_flags


@click.command("merge", short_help="Join the records of shards into one verdict.")
@click.argument("records", nargs=-1, required=True, type=EXISTING_FILE)
@cost_flag
@report_flags
def command(records: tuple[Path, ...], **flags: Any) -> int:
    """Join the records of `--shard` runs into one verdict. A missing shard makes it incomplete.

    \b
    Examples:
      promptci compare --shard 1/2 --json > shard-1.json
      promptci compare --shard 2/2 --json > shard-2.json
      promptci merge shard-*.json --junit junit.xml
    """
    from promptci.app.output import deliver
    from promptci.app.records import finish, read_record
    from promptci.evaluation.shards import merge_shards
    from promptci.evaluation.verdict import Policy
    from promptci.support.redaction import Redactor

    options, outputs = split_flags(flags)
    results = merge_shards([read_record(path) for path in records])
    return deliver(finish(results, Policy(options.max_cost_increase), Redactor(os.environ)), outputs)
