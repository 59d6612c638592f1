"""A contract: the values that a prompt offers must be ones that the code accepts. No model is called."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from promptci.checks.contracts.schema_types import UnreadableType, schema_values
from promptci.checks.excerpts import listed
from promptci.core.record import ContractResult
from promptci.support.problems import Invalid, suggest
from promptci.support.strings import encodable
from promptci.support.tree import Tree, beside, read_text
from promptci.support.values import Strict, Text, under, validate

_TYPE = re.compile(r"(?P<file>.+?\.(?P<kind>pyi?|json|ya?ml))(?:[:#](?P<name>.*))?")
_MARKS = "*`\"'“”‘’"
_REMARK = re.compile(r"\s\([^)]*\)?|(?:\.|\s[-–—#])\s.*")
_LIST = rf"[{_MARKS}]*\s*:\**\s*[<(\[]?(?i:(?:exactly\s+)?one\s+of)\b\s*:?(?P<values>.*)"


class Contract(Strict):
    """One entry under `contracts:`."""

    prompt_file: Text = Field(min_length=1)
    """The file that has a line such as `TONE: one of: calm | urgent`."""
    label: Text = Field(min_length=1)
    """The word before that line's first colon."""
    type: Text
    """`schema.py:Tone`, `schema.py:Brief.tone`, `schema.json:Tone` or `schema.json#/$defs/Tone`."""
    name: Text | None = None

    @property
    def bare_label(self) -> str:
        return self.label.strip().removesuffix(":")

    @property
    def title(self) -> str:
        return self.name or f"{self.bare_label} in {self.prompt_file}"


def contract_name(written: Any) -> str:
    """Raises `Invalid` for a malformed entry."""
    return validate(Contract, written).title


def check_contract(written: Any, tree: Tree, suite_path: str) -> ContractResult:
    """Raises `Invalid` for a malformed entry or a file that cannot be read. A missing label or type is a failure."""
    contract = validate(Contract, written)
    reference = _TYPE.fullmatch(contract.type.strip())
    if reference is None or (reference["kind"].startswith("py") and not reference["name"]):
        raise Invalid(f"`{contract.type}` names no type", "write `schema.py:Name` or `schema.json:Name`", ("type",))
    label = contract.bare_label
    prompt_path, type_path = beside(suite_path, contract.prompt_file), beside(suite_path, reference["file"])
    with under("prompt_file"):
        prompt = read_text(tree, prompt_path)
    with under("type"):
        source = read_text(tree, type_path)

    def result(passed: bool, message: str, path: str, line: int) -> ContractResult:
        return ContractResult(
            suite=suite_path, name=contract.title, passed=passed, message=encodable(message), path=path, line=line
        )

    try:
        if reference["kind"].startswith("py"):
            from promptci.checks.contracts.python_types import python_values

            allowed = python_values(tree, type_path, reference["name"].strip())
        else:
            allowed = schema_values(type_path, source, (reference["name"] or "").strip())
    except UnreadableType as fault:
        return result(False, f"The values of `{contract.type}` cannot be read: {fault}", fault.path, fault.line)

    offered = list(_offered(prompt, label))
    if not offered:
        return result(False, _no_such_label(prompt, label, prompt_path), prompt_path, 1)
    accepted = set(allowed)
    strays = [(line, value) for line, value in offered if _readings(value).isdisjoint(accepted)]
    if not strays:
        return result(True, f"`{contract.type}` allows every value of {label}", prompt_path, offered[0][0])
    values = [_bare(value) for _, value in strays]
    if not any(values):
        return result(False, f"{label} lists an empty value; write `a | b | c`", prompt_path, strays[0][0])
    message = f"{label} offers {_listed(values)}, which `{contract.type}` does not allow; it allows {_listed(allowed)}"
    if any("," in value for value in values):
        message += " (separate the values with `|`)"
    return result(False, message, prompt_path, strays[0][0])


def _offered(prompt: str, label: str) -> Iterator[tuple[int, str]]:
    """Each value in each list that has the label, with its line. A list may wrap at a `|`."""
    lines = prompt.split("\n")
    # The label `TONE` matches in `Reply with TONE:`, but not in `SUB_TONE:` or `OVERALL TONE:`.
    pattern = re.compile(rf"(?<!\w)(?<!\w-)(?<![A-Z]{{2}} ){re.escape(label)}{_LIST}")
    for index, line in enumerate(lines):
        if found := pattern.search(line):
            parts = [found["values"].strip()]
            in_table = line.lstrip().startswith("|")  # A row of a Markdown table starts and ends with `|` too.
            for following in (lines[at].strip() for at in range(index + 1, len(lines))):
                wraps = not parts[-1] or parts[-1].endswith("|") or following.startswith("|")
                if not following or not wraps or in_table or pattern.search(following):
                    break
                parts.append(following)
            values = [
                (number, value.strip())
                for number, part in enumerate(parts, index + 1)
                for value in part.split("|")
                if value.strip()
            ]
            yield from values or [(index + 1, "")]


def _bare(value: str) -> str:
    """Without the quotes, remark and closing punctuation that prose puts around it."""
    return _REMARK.sub("", value).lstrip(_MARKS + "<([ ").rstrip(_MARKS + ".,;>)] ")


def _readings(value: str) -> set[str]:
    return {value, value.strip(_MARKS), value.rstrip(".,;").strip(_MARKS), _bare(value) or value}


def _listed(values: list[str]) -> str:
    return listed(list(dict.fromkeys(values))) or "nothing"


def _no_such_label(prompt: str, label: str, path: str) -> str:
    hint = suggest(label, {found[1] for found in re.finditer(rf"\b(\w+){_LIST}", prompt)})
    return f"{path} has no line like `{label}: one of: a | b`" + (f"; {hint}" if hint else "")
