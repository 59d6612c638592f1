from pathlib import Path
from typing import Any

import click

from promptci.cli.flags import EXISTING_FILE, report_flags, split_flags


@click.command("report", short_help="Turn a saved record into any report.")
@click.argument("record", type=EXISTING_FILE)
@report_flags
def command(record: Path, **flags: Any) -> int:
    """Turn a record that was saved with --json into any report.

    It exits with 0 whatever the record's verdict.

    \b
    Examples:
      promptci compare --json > record.json
      promptci report record.json --verbose
      promptci report record.json --html report.html --junit junit.xml
    """
    from promptci.app.output import deliver
    from promptci.app.records import read_record

    deliver(read_record(record), split_flags(flags)[1])
    return 0
