"""Print docs/checks.md, which is made from the checks' docstrings. Run it with `make docs`."""
# ruff: noqa: E501 (the rows of a Markdown table cannot be wrapped)

import inspect
import json
import sys
from itertools import groupby

from pydantic.fields import FieldInfo

from promptci.checks.base import CHECKS, Check
from promptci.checks.registry import all_checks

TITLES = {
    "text": "Text",
    "length": "Length",
    "pattern": "Patterns",
    "json_shape": "JSON",
    "call": "The call",
    "trace": "The trace",
    "own_test": "Your own tests",
    "scorer": "Custom scorers",
    "overlap": "Overlap",
    "similar": "Meaning",
    "judge": "The judge",
    "code": "Generated code",
    "snapshot": "Snapshots",
    "ratings": "Ratings",
}
"""The order of the sections. A family that is not listed comes last, under its file's name."""

OPENING = """\
<!-- Made from the docstrings in promptci/checks/families/ by `make docs`. Edit those, not this page. -->
# Checks

A check grades one answer. List checks under `assert:`, on a test or on the whole [suite](suites.md).

```yaml
# refunds.promptci.yaml
model: claude-haiku-5-5
prompt: "Our return window is {{ window }}. A customer asks: {{ question }}"
tests:
  - name: refund_window
    vars: {window: 30 days, question: Can I still return this?}
    assert:
      - type: max_words            # the long form
        value: 60
      - contains: "{{ window }}"   # the short form; values are templates
      - not_contains: SORRY        # `not_` negates a check
        case_sensitive: true       # options go beside the name
      - not_refuses                # a check that needs no value
      - max_lines: 3
        name: brief                # any check can be named
```

| Situation | Result |
|---|---|
| One check of a case fails | The others are still run and reported. |
| A check cannot be evaluated: a timeout, a crash, an unclear judge, an unknown price | `error`, with or without `not_` |
| A bad pattern, schema, path or option, or an empty text to look for | Exit 2 with its line, before any call. `promptci check` finds it too. |
| The answer is not JSON, and the check looks inside JSON | It fails, with or without `not_`. |
| The answer is empty, or cut off by `max_tokens` | It fails `complete_answer`, which every case has, unless the test sets `allow_truncated: true` or expects a refusal or a tool call. |

A `name` stands for the check in reports, pairs it with its other side when it is edited, and makes it a
[metric](datasets.md). Files are named relative to the suite. Editing one marks the cases that use it as changed.
"""

CLOSING = """\
## Adding a check

Subclass `Rule` in any file of `promptci/checks/families/`, add a test, and run `make docs`. Its fields are its options.
Both forms, `not_`, validation, the editor schema and this page follow from the class.

```python
class MaxExclamations(Rule):
    \"\"\"The answer has at most this many exclamation marks. (Give a YAML example here too.)\"\"\"

    name = "max_exclamations"
    value: int
    \"\"\"The limit.\"\"\"

    def expectation(self) -> str:
        return f"have at most {self.value} exclamation marks"

    def apply(self, sample: Sample) -> Finding:
        count = sample.text.count("!")
        return Finding(count <= self.value, f"it has {count}")
```

A check that reads files, runs the user's code or calls a model subclasses `Check` and declares those in `prepare`,
so that change detection and the budget cover them. `promptci/checks/families/similar.py` is a short example.
"""


def page() -> str:
    all_checks()
    order = [*TITLES, *sorted({_family(check) for check in CHECKS.values()} - TITLES.keys())]
    checks = sorted(CHECKS.values(), key=lambda check: order.index(_family(check)))
    index, sections = ["| Kind | Checks |", "|---|---|"], []
    for family, group in groupby(checks, _family):
        members, title = list(group), TITLES.get(family, family.capitalize())
        index.append(f"| {title} | {', '.join(f'[`{check.name}`](#{check.name})' for check in members)} |")
        sections += [f"## {title}", inspect.getdoc(sys.modules[members[0].__module__]) or "", *map(_entry, members)]
    return "\n\n".join([OPENING.strip(), "\n".join(index), *sections, CLOSING])


def _family(check: type[Check]) -> str:
    return check.__module__.rpartition(".")[2]


def _entry(check: type[Check]) -> str:
    parts = [f"### {check.name}", inspect.cleandoc(check.__doc__ or "")]
    if not check.negatable:
        parts.append("It cannot be negated.")
    # The value first, then a check's own options, then those that it shares with its family.
    fields = [item for item in check.model_fields.items() if item[0] not in Check.model_fields]
    fields.sort(key=lambda item: (item[0] != "value", item[0] not in _own(check)))
    if fields:
        described = check.model_json_schema()["properties"]
        options = {field.alias or name: field for name, field in fields}
        rows = [f"| `{name}` | {_default(field)} | {_meaning(described[name])} |" for name, field in options.items()]
        parts.append("\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows]))
    return "\n\n".join(parts)


def _own(check: type[Check]) -> dict[str, object]:
    return inspect.get_annotations(check)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, {}, [], ()):
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def _meaning(schema: dict[str, str]) -> str:
    return " ".join(schema.get("description", "").split()).replace("|", "\\|")


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
