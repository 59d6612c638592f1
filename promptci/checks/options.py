"""Types for the options of checks in more than one family."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt

from promptci.support.values import Text, as_typed


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("it is empty, so the check would say the same of every answer")
    return text


Phrase = Annotated[Text, AfterValidator(_not_empty)]
# Converted to text first, so that `true` is refused and not read as 1.
Count = Annotated[NonNegativeInt, BeforeValidator(as_typed)]
