"""promptfoo's assertions as promptci's checks, from a config's `assert` or from a dataset's `__expected` columns."""

import re
from collections.abc import Mapping
from typing import Any

from promptci.support.problems import Invalid
from promptci.support.values import as_typed, typed
from promptci.support.yaml_reader import Document

_SAME_VALUE: dict[str, tuple[str, dict[str, Any]]] = {
    "equals": ("equals", {}),
    "contains": ("contains", {"case_sensitive": True}),
    "contains-any": ("contains_any", {"case_sensitive": True}),
    "contains-all": ("contains_all", {"case_sensitive": True}),
    "icontains": ("contains", {}),
    "icontains-any": ("contains_any", {}),
    "icontains-all": ("contains_all", {}),
    "starts-with": ("starts_with", {"case_sensitive": True}),
    "regex": ("regex", {}),
    "llm-rubric": ("llm_judge", {}),
    "similar": ("similar", {}),
}
"""Each type whose value carries over, with the check and the options that mean the same."""
_OTHER_TYPES = (
    r"is-(json|refusal|html|sql|xml|valid-[a-z-]+-call)|contains-(json|html|sql|xml)|latency|cost|finish-reason|python"
    r"|javascript|ruby|webhook|answer-relevance|context-(faithfulness|recall|relevance)|conversation-relevance"
    r"|factuality|model-graded-(closedqa|factuality)|g-eval|(agent|search)-rubric|classifier|moderation|guardrails|pi"
    r"|bleu|gleu|meteor|rouge-[nls]|levenshtein|perplexity(-score)?|word-count|tool-call-f1|skill-used"
    r"|trace-(error-spans|span-count|span-duration)|trajectory:[a-z-]+|similar:(cosine|dot|euclidean)"
)
_TYPED_CELL = re.compile(
    rf"(?P<type>(not-)?({_OTHER_TYPES}|{'|'.join(_SAME_VALUE)}))(\((?P<threshold>\d+(\.\d+)?)\))?(:(?P<value>.*))?",
    re.DOTALL,
)
_ITEM = re.compile(r'"((?:[^"\\]++|""|\\.)++)"|([^,\s][^,]*)', re.DOTALL)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_CHANGES_THE_TEST = ("__prefix", "__suffix", "__threshold", "__provideroutput", "__config:")
_BY_HAND = "write it as a check under the suite's `assert:`"


def checks_in_columns(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A check for each filled cell under `__expected`, `__expected1` and so on. Raises `Invalid`."""
    checks = []
    for name, value in columns.items():
        if not name.startswith("__") or value is None or not (cell := str(as_typed(value)).strip()):
            continue
        if name.startswith("__expected"):
            if isinstance(value, dict | list):
                raise Invalid(f"`{name}` is not text", "write one check in it, such as `contains: Paris`")
            checks.append(as_check(assertion_in_cell(cell)))
        elif name.lower().startswith(_CHANGES_THE_TEST):
            raise Invalid(f"promptfoo's column `{name}` is not supported", "remove it, and say the same in the suite")
    return checks


def assertion_in_cell(cell: str) -> dict[str, Any]:
    """`type: value` or `type(threshold): value` as promptfoo's own mapping. Any other text is the exact answer."""
    prefix, colon, rest = cell.partition(":")
    if colon and prefix in _ALIASES:
        return {"type": _ALIASES[prefix], "value": rest.strip()}
    if cell.startswith("file://") and (code := re.search(r"\.(py|[cm]?[jt]s)(:|$)", cell)):
        return {"type": "python" if code[1] == "py" else "javascript", "value": cell}
    if (found := _TYPED_CELL.fullmatch(cell)) is None:
        return {"type": "equals", "value": cell}
    threshold = {"threshold": float(found["threshold"])} if found["threshold"] else {}
    return {"type": found["type"], "value": (found["value"] or "").strip(), **threshold}


def as_check(assertion: Mapping[str, Any]) -> dict[str, Any]:
    """The check that means the same, in the form that `parse_check` takes. Raises `Invalid` if there is none."""
    kind, value, threshold = assertion["type"], assertion.get("value"), typed(assertion.get("threshold"))
    if isinstance(value, str) and value.startswith("file://") and not kind.endswith("is-json"):
        raise Invalid(f"promptfoo's `{kind}` with a file is not supported", _BY_HAND)
    name, options = _equivalent(kind.removeprefix("not-"), value, threshold)
    return {"type": f"not_{name}" if kind.startswith("not-") else name, **options}


def _equivalent(kind: str, value: Any, threshold: Any) -> tuple[str, dict[str, Any]]:
    if kind in _SAME_VALUE:
        name, options = _SAME_VALUE[kind]
        if kind.endswith(("-any", "-all")) and isinstance(value, str):
            value = [
                re.sub(r'"(")|\\(["\\])', r"\1\2", quoted) or bare.strip() for quoted, bare in _ITEM.findall(value)
            ]
        scored = {"threshold": threshold} if threshold is not None and kind in ("llm-rubric", "similar") else {}
        return name, {"value": value, **options, **scored}
    match kind:
        case "is-json" if not value:
            return "is_json", {}
        case "is-json":
            return "json_schema", {"value": _schema(value) if isinstance(value, str) else value}
        case "is-refusal":
            return "refuses", {}
        case "finish-reason":
            reasons = {"tool_calls": "tool_call", "content_filter": "refusal"}
            return "finish_reason", {"value": reasons.get(str(value), value)}
        case "latency" | "cost" if not isinstance(threshold, int | float):
            raise Invalid(f"promptfoo's `{kind}` has no threshold", f"in a cell, write it as `{kind}(LIMIT)`")
        case "latency":
            return "max_latency", {"value": threshold / 1000}
        case "cost":
            return "max_cost", {"value": threshold}
    raise Invalid(f"promptfoo's `{kind}` check is not supported", _BY_HAND)


def _schema(text: str) -> Any:
    return (
        text.removeprefix("file://") if text.startswith("file://") else Document("the schema of `is-json`", text).data
    )
