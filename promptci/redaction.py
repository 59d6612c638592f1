"""The one place where keys and tokens are removed from text and data."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

import msgspec

T = TypeVar("T")

REDACTED = "[redacted]"
SHORTEST_SECRET = 12
"""Shorter values are placeholders such as `ollama`, and removing them would corrupt answers."""

_SECRET_NAME = re.compile(r"(^|[_-])(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)$", re.IGNORECASE)


def is_secret_name(variable: str) -> bool:
    return _SECRET_NAME.search(variable) is not None and variable != "INPUT_COMMENT-KEY"


class Redactor:
    def __init__(self, environ: Mapping[str, str], key_variables: Iterable[str] = ()) -> None:
        named = set(key_variables)
        values = {value.strip() for name, value in environ.items() if name in named or is_secret_name(name)}
        # Longest first, so that a secret that contains another goes whole.
        self._secrets = sorted((value for value in values if len(value) >= SHORTEST_SECRET), key=len, reverse=True)
        self._in_json = [msgspec.json.encode(secret)[1:-1] for secret in self._secrets]

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text

    def data(self, value: T) -> T:
        """The same struct, with every string in it cleaned."""
        if not self._secrets:
            return value
        original = cleaned = msgspec.json.encode(value)
        for secret in self._in_json:
            cleaned = cleaned.replace(secret, REDACTED.encode())
        return value if cleaned == original else msgspec.json.decode(cleaned, type=type(value))
