"""A program's prompts are known only from what it sent. What the model put there changes with every run."""

import re
from collections.abc import Iterable

from promptci.core.trace import ModelCall

_FIRST_TURN = re.compile(r"\n\n\[(?!system\]|developer\])\w+\]\n")
_CONTINUES = re.compile(r"\nprevious_response_id: .*")
_IDS = re.compile(r"""(id"?: ")(?:msg|call|toolu|fc|rs)_[\w-]+""")
_SHORTEST_ANSWER = 20
"""A shorter one could be in a prompt by chance."""


def sent_prompts(calls: Iterable[ModelCall]) -> dict[int, str]:
    """Each different prompt once, by the number of the first call that sent it."""
    prompts: dict[str, int] = {}
    openings: list[str] = []
    answers: dict[str, int] = {}
    for number, call in enumerate(calls, 1):
        first_turn = _FIRST_TURN.search(call.request)
        setup = call.request[: first_turn.start()] if first_turn else call.request
        turns = call.request[len(setup) :]
        # A request that carries on a conversation adds replies and tools' results to its opening.
        opening = next((each for each in openings if turns.startswith(f"{each}\n\n[")), turns)
        setup, continued = _CONTINUES.subn("", setup)
        if continued and openings:
            opening = openings[-1]
        elif opening and opening == turns:
            openings.append(opening)
        text = setup + opening + _said_later(call) * (opening != turns)
        for answer, source in answers.items():
            text = text.replace(answer, f"{{{{ answer {source} }}}}")
        prompts.setdefault(_IDS.sub(r"\1…", text), number)
        if len(call.answer) >= _SHORTEST_ANSWER and call.answer not in call.request:
            answers.setdefault(call.answer, number)
    return {number: text for text, number in prompts.items()}


def _said_later(call: ModelCall) -> str:
    """A follow-up, such as "Now check your answer", is the program's own."""
    return "".join(f"\n\n[user]\n{turn.text}" for turn in call.turns if turn.role == "user" and turn.text)
