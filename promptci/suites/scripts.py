"""Text in which a line such as `user:` starts a turn, as in Prompty, prompt flow and Dotprompt.

A loop may write such lines, so the text is split after it is rendered. The lines are marked before, so that one
inside a variable's value starts no turn.
"""

import re

from promptci.suites.description import Script, Turn
from promptci.support.problems import Invalid

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "model": "assistant"}
_ROLE = r"system|developer|user|assistant"
_ROLE_LINE = re.compile(rf"^[ \t]*+#?[ \t]*+(?:{_ROLE}|\{{\{{[^{{}}\n]*+\}}\}})(?:\[.*\])?[ \t]*+:[ \t]*$", re.I | re.M)
_OPENING = re.compile(r"\s*+#? ?system: *\n")
_ROLE_TAG = re.compile(r"""\{\{~? *role +["'](\w+)["'] *~?\}\}""")
_MARKED = re.compile(r"\0<(.*?)>\0")
_IMAGE = re.compile(r"!\[[^][\n]*+\]\(")


def as_script(text: str, path: str) -> list[Script] | None:
    """None for a text with no turns. In most files, `User:` on a line is just part of one message."""
    if _ROLE_TAG.search(text):
        return [Script(_ROLE_TAG.sub("\0<\\1>\0", text), "user", path)]
    is_prompty = path.lower().endswith(".prompty")
    if (not is_prompty and not _OPENING.match(text)) or not _ROLE_LINE.search(text):
        return None
    if is_prompty and _IMAGE.search(text):
        raise Invalid("this Prompty file has an image, which would be sent as text", "move it to the suite's `images`")
    return [Script(_ROLE_LINE.sub("\0<\\g<0>>\0", text), "system", path)]


def only_system(script: Script) -> str | None:
    """The template of a script that is one system turn."""
    match split_script(script.template, script.first_role):
        case [Turn(role="system", content=text)]:
            return text
    return None


def split_script(rendered: str, first_role: str) -> list[Turn]:
    first, *rest = _MARKED.split(rendered)
    turns = [(first_role, [first])]
    for line, text in zip(rest[::2], rest[1::2], strict=True):
        if role := _ROLES.get(line.partition("[")[0].strip("#: \t").lower()):
            turns.append((role, [text]))
        else:  # A line such as `{{ heading }}:`.
            turns[-1][1].extend((line, text))
    return [Turn(role, text) for role, parts in turns if (text := "".join(parts).strip())]  # type: ignore[arg-type]
