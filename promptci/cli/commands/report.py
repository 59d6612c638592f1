from typing import Any, BinaryIO

import click

from promptci.cli.flags import report_flags, split_flags


@click.command("report")
@click.argument("record", type=click.File("rb"))
@report_flags
def command(record: BinaryIO, **flags: Any) -> int:
    """Turn a record that was saved with --json into any report. RECORD may be - for standard input.

    It exits with 0 whatever the record's verdict.

    \b
    Examples:
      promptci compare --json > record.json
      promptci report record.json --verbose
      promptci report record.json --html report.html --junit junit.xml
    """
    from promptci.cli.output import deliver
    from promptci.record import decode_record

    deliver(decode_record(record.read()), split_flags(flags)[1])
    return 0
