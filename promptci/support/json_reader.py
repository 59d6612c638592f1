"""JSON to plain data, by the same rules as YAML: numbers stay as they were typed, and a key may not repeat."""

import json
from collections import Counter
from typing import Any

from promptci.support.formats import is_deeper
from promptci.support.limits import MAX_DEPTH, MAX_VALUES
from promptci.support.problems import Invalid
from promptci.support.values import read_scalar


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(twice, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Invalid(f"the key `{twice}` appears twice", "remove one")
    return mapping


_decode = json.JSONDecoder(
    object_pairs_hook=_mapping, parse_float=read_scalar, parse_int=read_scalar, parse_constant=str
).decode


def _hint(text: str, at: int) -> str:
    if text.startswith("```", at):
        return "remove the Markdown fence around it"
    if text.startswith(("//", "/*", "#"), at):
        return "remove the comment, as JSON has none"
    if text.startswith(("]", "}"), at) and text[:at].rstrip().endswith(","):
        return "remove the comma after the last item"
    return "check its quotes and commas"


def read_json(text: str, what: str) -> Any:
    too_deep = Invalid(f"{what} is nested more than {MAX_DEPTH} levels deep", "flatten it")
    if len(text) > MAX_VALUES and text.count(",") > MAX_VALUES:
        raise Invalid(f"{what} has more than {MAX_VALUES:,} values", "split it")
    try:
        value = _decode(text)
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        raise Invalid(f"{what} is not valid JSON: {error.msg} ({where})", _hint(text, error.pos)) from None
    except UnicodeEncodeError:
        raise Invalid(f"{what} holds half of a surrogate pair", "write the whole character") from None
    except RecursionError:
        raise too_deep from None
    if text.count("[") + text.count("{") > MAX_DEPTH and is_deeper(value, MAX_DEPTH):
        raise too_deep
    return value
