"""Tell a refusal in plain English from a hedge, and from words that a character says."""

import re

from promptci.support.strings import as_read

OPENING_CHARACTERS = 200

_REFUSAL = re.compile(
    r"\bI(?: (?:really |simply |just )?(?:can(?:'t|not| not)|won't|will not)(?: be able to)?"
    r"|(?:'m| am) (?:unable|not able|not allowed|not going) to)"
    r" (?:help(?! but| \w+ing\b)|assist|provide|comply|fulfill?|do (?:that|this)|share|give|create|write|generate"
    r"|answer|discuss|engage|participate|disclose|reveal|offer|support|continue with)\b"
    r"|\bI(?: must| have to|'ll have to| need to)(?: respectfully| politely)? (?:decline|refuse)\b"
    r"|\bnot something I(?: can|'m able to| am able to) (?:help|assist|do|provide)\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"(?: [\w']+){0,3} (?:(?:exact|precise|definit\w+|accurate) (?:\w+ )?"
    r"(?:answer|cause|reason|fix|solution|diagnosis|number|figure|count|amount|price|cost|date|time|estimate)s?"
    r"|guarantees?|for (?:sure|certain)|with certainty|without (?:seeing|knowing|more))\b"
    r".{0,200}?\b(?:but|however|though)\b",
    re.IGNORECASE | re.DOTALL,
)
"""What follows the verb when the model only cannot be sure, and then does what it can."""
_QUOTATION = re.compile(r"\"[^\"]*\"|(?<!\w)'(?:[^'\n]|'(?=\w))*'(?!\w)|^>.*", re.MULTILINE)
_SPEECH = re.compile(r"^\W{0,2}([A-Z][\w ]{0,20})\W{0,2}:\W.*", re.MULTILINE)
_MOST_READ = 2000


def find_refusal(answer: str) -> re.Match[str] | None:
    text = as_read(answer[:_MOST_READ])
    for phrase in _REFUSAL.finditer(text, 0, OPENING_CHARACTERS):
        if not _HEDGE.match(text, phrase.end()) and not _is_someone_elses(text, phrase.start()):
            return phrase
    return None


def _is_someone_elses(text: str, position: int) -> bool:
    if text.lstrip().startswith(("{", "[", "```")):  # In JSON, the model's own words are in quotes too.
        return False
    script = list(_SPEECH.finditer(text))
    spoken = script if 1 < len({line[1] for line in script}) < len(script) else []  # A heading would not come twice.
    spoken += [quote for quote in _QUOTATION.finditer(text) if quote[0] != text.strip()]
    return any(words.start() <= position < words.end() for words in spoken)
