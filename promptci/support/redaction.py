"""The one place where keys and tokens are removed from text and data."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Protocol, TypeVar
from urllib.parse import quote, unquote

import msgspec

from promptci.support.problems import Problem
from promptci.support.secret_names import is_placeholder, is_secret
from promptci.support.strings import common_start

T = TypeVar("T")

REDACTED = "[redacted]"
PIECE = 16
"""Keys are also searched for in pieces of this many characters, so that part of a key is removed too."""
_CUT = "…"
_SHORTEST_CUT = 5
"""Where a text was shortened, this much of a secret's start or end is enough to be removed."""
_STAND_IN = "[a secret, written out in full]"
_SEALED = re.compile(r"\[redacted ([0-9a-f]{8}) (\d{1,6})-(\d{1,6})\]")

Mark = Callable[[str, int, int], str]
"""What is written in place of a secret's characters from a start to an end."""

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
        self._ends: set[bytes] = set()
        """More of those, for JSON that holds a shortened text."""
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
        return self._marked(text, lambda *_: REDACTED)

    def data(self, value: T) -> T:
        """The same struct, with every string in it cleaned."""
        return self._replaced(value, lambda *_: REDACTED)

    def holds_secret(self, value: object) -> bool:
        return self.data(value) is not value

    def with_stand_ins(self, value: T) -> T:
        """For what is graded: a judge or a snapshot must tell a leak from a model that itself wrote `[redacted]`."""
        return self._replaced(value, lambda *_: _STAND_IN)

    def sealed(self, value: T) -> T:
        """For storing. Each mark says which secret stood there, but only to a run that has that secret."""
        return self._replaced(value, lambda secret, start, end: f"[redacted {_tag(secret)} {start}-{end}]")

    def unsealed(self, value: T) -> T | None:
        """The value as it was before it was sealed. None if it held a secret that this run does not have."""
        encoded = _encode(value)
        if b"[redacted " not in encoded:
            return value

        def restored(mark: re.Match[str]) -> str:
            secret = next(secret for secret in self._secrets if _tag(secret) == mark[1])
            return _encode(secret[int(mark[2]) : int(mark[3])])[1:-1].decode()

        try:
            return msgspec.json.decode(_SEALED.sub(restored, encoded.decode()), type=type(value))
        except StopIteration:
            return None

    def problem(self, problem: Problem) -> Problem:
        """A problem quotes a line of the user's file. A key pasted there is removed too, though no variable has it."""
        source = problem.place.source if problem.place else ""
        # Only random-looking values count: in `api_key: OPENAI_API_KEY`, the value is a name that the hint may need.
        self._add_headers((name, value) for name, value in _SETTING.findall(source) if is_secret("KEY", value))
        self._add_address(source)
        return self.data(problem)

    def _replaced(self, value: T, mark: Mark) -> T:
        """The very same object if it holds no secret."""
        if not self._secrets:
            return value
        has = (encoded := _encode(value)).__contains__
        if not (any(map(has, self._search_strings)) or (has(_CUT.encode()) and any(map(has, self._ends)))):
            return value
        cleaned = self._clean(plain := msgspec.json.decode(encoded), mark)
        return value if cleaned == plain else msgspec.convert(cleaned, type(value))

    def _clean(self, value: Any, mark: Mark) -> Any:
        if isinstance(value, dict):
            return {self._marked(name, mark): self._clean(item, mark) for name, item in value.items()}
        if isinstance(value, list):
            return [self._clean(item, mark) for item in value]
        return self._marked(value, mark) if isinstance(value, str) else value

    def _marked(self, text: str, mark: Mark) -> str:
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, mark(secret, 0, len(secret)))
        for piece, secret, offset in self._pieces:
            if piece in text:
                text = _without_fragments(text, secret, offset, mark)
        for secret in self._secrets if _CUT in text else ():
            text = _without_cut_ends(text, secret, mark)
        return text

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
        if is_placeholder(secret) or secret in self._secrets:
            return
        # The ways that it may be written: plain, URL-quoted, escaped for JSON or by `repr`, and in base64.
        forms = {secret, quote(secret, safe=""), _encode(secret)[1:-1].decode(), repr(secret)[1:-1]}
        encodings = set(_in_base64(secret))
        # Longest first, so that a secret that contains another is removed whole.
        self._secrets = sorted({*self._secrets, *forms, *encodings}, key=lambda form: (-len(form), form))
        self._ends.update(_encode(end)[1:-1] for form in forms for end in (form[:_SHORTEST_CUT], form[-_SHORTEST_CUT:]))
        if pieces := _pieces(secret):
            self._pieces += pieces
            forms = {form for form in forms if pieces[0][0] not in form} | {piece for piece, _, _ in pieces}
        for encoding in sorted(encodings):  # It is often broken into lines, which leaves at least one end whole.
            self._pieces += (pieces := _pieces(encoding))
            forms |= {pieces[0][0], pieces[-1][0]} if pieces else {encoding}
        self._search_strings.update(_encode(form)[1:-1] for form in forms)


def _in_base64(secret: str) -> Iterator[str]:
    """Base64 takes bytes in threes, so a secret inside a longer text, such as `user:secret`, has three spellings."""
    data = secret.encode()
    for before in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            # A character at either end also depends on the neighbouring bytes, and is left out.
            yield encode(bytes(before) + data)[(4 * before + 2) // 3 : 4 * (before + len(data)) // 3].decode()


@cache
def _tag(secret: str) -> str:
    """Slow on purpose, so that a stored tag is of little use for guessing a weak password."""
    return hashlib.scrypt(secret.encode(), salt=b"promptci", n=1 << 13, r=8, p=1, dklen=4).hex()


def _pieces(secret: str) -> list[tuple[str, str, int]]:
    """Empty unless it looks like a key. A piece of a path, a sentence or `xxxx` could be in an innocent answer."""
    if len(secret) <= PIECE or not _KEY_SHAPED.fullmatch(secret):
        return []
    last = len(secret) - PIECE
    pieces = [(secret[offset : offset + PIECE], secret, offset) for offset in (*range(0, last, PIECE), last)]
    return [piece for piece in pieces if len(set(piece[0])) > 4]


def _without_fragments(text: str, secret: str, offset: int, mark: Mark) -> str:
    """Remove each run of text that matches the secret around the piece at `offset`."""
    kept, position = [], 0
    while (found := text.find(secret[offset : offset + PIECE], position)) >= 0:
        before = common_start(text[max(position, found - offset) : found][::-1], secret[:offset][::-1])
        after = common_start(text[found : found + len(secret)], secret[offset:])
        kept += [text[position : found - before], mark(secret, offset - before, offset + after)]
        position = found + after
    return "".join([*kept, text[position:]])


def _without_cut_ends(text: str, secret: str, mark: Mark) -> str:
    """Remove the start of a secret where a text was cut off, and its end where a text's start was."""
    if secret[:_SHORTEST_CUT] in text or secret[-_SHORTEST_CUT:] in text:
        whole = len(secret)
        for size in range(whole - 1, _SHORTEST_CUT - 1, -1):
            if secret[:size] + _CUT in text:
                text = text.replace(secret[:size] + _CUT, mark(secret, 0, size) + _CUT)
            if _CUT + secret[-size:] in text:
                text = text.replace(_CUT + secret[-size:], _CUT + mark(secret, whole - size, whole))
    return text
