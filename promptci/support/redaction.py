"""The one place where keys and tokens are removed from text and data."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar
from urllib.parse import quote, unquote

import msgspec

from promptci.support.problems import Problem
from promptci.support.secret_names import SHORTEST_SECRET, is_secret
from promptci.support.strings import common_start

T = TypeVar("T")

REDACTED = "[redacted]"
PIECE = 16
"""Keys are also searched for in pieces of this many characters, so that part of a key is removed too."""

_URL_CREDENTIALS = re.compile(r"://(?:[^/@:\s]*:|(?=[^/@:\s]{20,}@))([^/\s]+)@")
"""A password, or a user name so long that it is a token."""
_FIELD = re.compile(r"(?:^|[?&;] ?)([\w-]+)=([^&#;\s]+)")
_SETTING = re.compile(r"""(?<![\w-])([\w-]+)["']?: +["']?((?:Bearer )?[\w.+/=~-]+)""", re.ASCII)
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LONG_PART = re.compile(r"[\w+/=-]{24,}", re.ASCII)
_KEY_SHAPED = re.compile(r"\w[\w.+/=~:-]+", re.ASCII)
_encode = msgspec.json.Encoder(enc_hook=str).encode


class Server(Protocol):
    """The parts of a provider's endpoint that may hold a secret."""

    @property
    def secret_variables(self) -> list[str]: ...

    @property
    def headers(self) -> tuple[tuple[str, str], ...]: ...

    @property
    def base_url(self) -> str | None: ...


class Redactor:
    """Knows the secrets in the environment: by their variables' names, and inside URLs and custom headers."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._secrets: list[str] = []
        self._pieces: list[tuple[str, str, int]] = []
        """A piece of a key, the key, and where the piece starts in it."""
        self._search_strings: set[bytes] = set()
        """A quick test for `data`: encoded JSON that contains none of these holds no secret."""
        self.add_variables(environ)

    def add_variables(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            if is_secret(name, value):
                self._add(value)
                self._add_parts(value)
            elif name.endswith("_CUSTOM_HEADERS"):
                self._add_headers(line.partition(":")[::2] for line in value.splitlines())
            if "://" in value or ";" in value:
                self._add_address(value)

    def add_endpoint(self, endpoint: Server) -> None:
        """Learn the secrets that are sent to a provider, whatever their variables are called."""
        for variable in endpoint.secret_variables:
            self._add(self._environ.get(variable, ""))
        self._add_headers(endpoint.headers)
        self._add_address(endpoint.base_url or "")

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        for piece, secret, offset in self._pieces:
            if piece in text:
                text = _without_fragments(text, secret, offset)
        return text

    def data(self, value: T) -> T:
        """The same struct, with every string in it cleaned."""
        if not self._secrets:
            return value
        encoded = _encode(value)
        if not any(map(encoded.__contains__, self._search_strings)):
            return value
        return msgspec.convert(self._clean(msgspec.json.decode(encoded)), type(value))

    def problem(self, problem: Problem) -> Problem:
        """A problem quotes a line of the user's file. A key pasted there is removed too, though no variable has it."""
        source = problem.place.source if problem.place else ""
        # Only random-looking values count: in `api_key: OPENAI_API_KEY`, the value is a name that the hint may need.
        self._add_headers((name, value) for name, value in _SETTING.findall(source) if is_secret("KEY", value))
        self._add_address(source)
        return self.data(problem)

    def _clean(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(name): self._clean(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._clean(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _add_headers(self, headers: Iterable[tuple[str, str]]) -> None:
        for name, value in headers:
            if is_secret(name, value) and "${" not in value:
                self._add(value.strip().rpartition(" ")[2])  # Without `Bearer`.

    def _add_parts(self, value: str) -> None:
        """Learn each key-like part of a list of keys, a PEM block or a JSON document: it may be printed alone."""
        for part in _LONG_PART.findall(value.replace("\\n", "\n")):
            if is_secret("KEY", part):
                self._add(part)

    def _add_address(self, address: str) -> None:
        """Learn the secrets in a URL, or in a connection string such as `Server=db;Password=...`."""
        fields = [value for name, value in _FIELD.findall(address) if is_secret(_BETWEEN_WORDS.sub("_", name), value)]
        for value in (*_URL_CREDENTIALS.findall(address), *fields):
            self._add(value)
            self._add(unquote(value))

    def _add(self, value: str) -> None:
        secret = value.strip().encode(errors="replace").decode()
        if len(secret) < SHORTEST_SECRET or secret in self._secrets:
            return
        # The ways that it may be written: plain, URL-quoted, escaped for JSON, and escaped by `repr`.
        forms = {secret, quote(secret, safe=""), _encode(secret)[1:-1].decode(), repr(secret)[1:-1]}
        # Longest first, so that a secret that contains another is removed whole.
        self._secrets = sorted({*self._secrets, *forms}, key=lambda form: (-len(form), form))
        if pieces := _pieces(secret):
            self._pieces += pieces
            forms = {form for form in forms if pieces[0][0] not in form} | {piece for piece, _, _ in pieces}
        self._search_strings.update(_encode(form)[1:-1] for form in forms)


def _pieces(secret: str) -> list[tuple[str, str, int]]:
    """Empty unless it looks like a key. A piece of a path, a sentence or `xxxx` could be in an innocent answer."""
    if len(secret) <= PIECE or not _KEY_SHAPED.fullmatch(secret):
        return []
    last = len(secret) - PIECE
    pieces = [(secret[offset : offset + PIECE], secret, offset) for offset in (*range(0, last, PIECE), last)]
    return [piece for piece in pieces if len(set(piece[0])) > 4]


def _without_fragments(text: str, secret: str, offset: int) -> str:
    """Remove each run of text that matches the secret around the piece at `offset`."""
    kept, position = [], 0
    while (found := text.find(secret[offset : offset + PIECE], position)) >= 0:
        before = common_start(text[max(position, found - offset) : found][::-1], secret[:offset][::-1])
        kept += [text[position : found - before], REDACTED]
        position = found + common_start(text[found : found + len(secret)], secret[offset:])
    return "".join([*kept, text[position:]])
