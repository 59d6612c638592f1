"""Keeps users' and models' text as text, and writes numbers the same way everywhere."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from promptci.core.amount import Amount
from promptci.support.strings import counted, shorten

# Controls, direction overrides, invisible spaces, and all that XML or UTF-8 cannot hold.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
# A runner reads `::` at the start of a line and `##[` anywhere, and its search skips joiners and marks.
_LOG_COMMAND = re.compile(r"^(?=(?:[^\n!-~\w│]*:){2})|(?<=#)(?=[^\n -~\w]*#[^\n -~\w]*\w{0,8}\[)", re.MULTILINE)
_LIVE_IN_JSON = re.compile(rb"#(?=[#\x80-\xff])|\xc2[\x80-\x9f]")
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")


def visible(text: str) -> str:
    """Characters that would act, or hide, are spelled out: `\\x1b`."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def for_log(text: str) -> str:
    """Text that neither a terminal nor a CI runner will obey."""
    return _LOG_COMMAND.sub(r"\\", visible(text))


def json_for_log(json: bytes) -> bytes:
    """The same data, with the characters that a runner or a terminal could obey written as escapes."""
    return _LIVE_IN_JSON.sub(lambda found: b"\\u%04x" % found[0][-1], json)


def one_line(text: str, limit: int = 1500) -> str:
    return visible(shorten(text, limit)).replace("\n", "\\n").replace("\t", " ")


def backticks_for(text: str, least: int = 1) -> str:
    """A run of backticks longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def quoted(text: str, limit: int = 200) -> str:
    """The text as a code span, whatever it holds."""
    text = one_line(text, limit) or " "
    ticks, gap = backticks_for(text), " " if text.strip(" ") and text.strip("` ") != text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}"


def split_code(line: str) -> Iterator[tuple[bool, str]]:
    """The pieces of a line, each with whether it was in backticks."""
    end = 0
    for span in _CODE_SPAN.finditer(line):
        code = span[2]
        yield False, line[end : span.start()]
        yield True, code[1:-1] if code.strip(" ") and code[0] == code[-1] == " " else code
        end = span.end()
    yield False, line[end:]


def dollars(usd: float) -> str:
    """A small sum keeps two digits, so that it never reads as nothing."""
    if usd == 0:
        return "$0"
    return f"${usd:,.2f}" if abs(usd) >= 0.095 else f"${Decimal(f'{usd:.2g}'):f}"


def amount(tokens: Amount) -> str:
    price = "price unknown" if tokens.usd is None else dollars(tokens.usd)
    return f"{counted(tokens.tokens, 'token')} ({price})" if tokens.tokens else "0 tokens"


def seconds(time: float) -> str:
    return f"{time * 1000:.0f} ms" if time < 1 else f"{time:,.1f} s"


def signed(number: float, form: str = ",.0f") -> str:
    return f"{number:+{form}}".replace("-", "−")


def aligned(rows: Sequence[Sequence[str]], figures: int = 0) -> str:
    """A plain table. The last `figures` columns are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * (len(widths) - figures) + ">" * figures
    cells = ((f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)) for row in rows)
    return "\n".join("  ".join(line).rstrip() for line in cells)
