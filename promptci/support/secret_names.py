"""Whether a variable or header is a secret. Redacting too much spoils reports, and too little leaks a key."""

import re

SHORTEST_SECRET = 12
_SHORTEST_PASSWORD = 8

_SURE_NAME = re.compile(
    r"(^|_)((API|ACCESS|SECRET|PRIVATE|MASTER|ADMIN)_?KEY|TOKEN|SECRET|PASSPHRASE|AUTHORIZATION|COOKIE)$"
    r"|PASS(WORD|WD)$|_PWD$"
)
_LIKELY_NAME = re.compile(r"(^|_)((API)?KEY|TOKEN|SECRET|PASS|PASSWORD|CREDENTIAL|AUTH|SIG|PAT|SK)S?\d*(_|$)")
_ABOUT_A_SECRET = re.compile(r"_(FILE|PATH|DIR|SOCK|URL|URI|ENDPOINT|HOST|NAME)$|COMMENT_KEY$")
_SPECIAL_TOKEN = re.compile(r"<.+>|\[.+\]")
"""A tokenizer's special token, such as `<|endoftext|>`. A variable like `EOS_TOKEN` that holds one is no secret."""
_FILE_PATH = re.compile(r"(~|\.{1,2})?(/[\w.@-]+){2,}\.\w{2,4}")
_WORD = re.compile(r"\d{1,4}|([a-z]{1,14}|[A-Z]{1,14}|[a-z]{0,14}([A-Z][a-z]{2,13})+)\d{0,2}")
_DIGIT = re.compile(r"\d")
_RUN = re.compile(r"[^\W_]+")


def is_secret(name: str, value: str) -> bool:
    """A name such as `API_KEY` is enough. With a doubtful one (`SORT_KEY`, `API_KEY_2`), the value must look random."""
    name, value = name.strip().upper().replace("-", "_"), value.strip()
    if _SURE_NAME.search(name):
        return not (name.endswith("TOKEN") and _SPECIAL_TOKEN.fullmatch(value) and _is_words(value))
    if "WEBHOOK" in name and value.startswith("http"):  # Whoever knows such an address may post to it.
        return not _is_words(value.partition("//")[2].partition("/")[2])
    if not _LIKELY_NAME.search(name) or _ABOUT_A_SECRET.search(name):
        return False
    return len(value) >= SHORTEST_SECRET and not _is_words(value) and not _FILE_PATH.fullmatch(value)


def is_placeholder(value: str) -> bool:
    """Such as `ollama` or `postgres`. Removing those would spoil innocent answers."""
    return len(value) < _SHORTEST_PASSWORD or (
        len(value) < SHORTEST_SECRET and _is_words(value) and not _DIGIT.search(value)
    )


def _is_words(value: str) -> bool:
    return all(map(_WORD.fullmatch, _RUN.findall(value)))
