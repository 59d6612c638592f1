"""Types for the options of checks in more than one family."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt

from promptci.core.metrics import PASS_RATE
from promptci.core.record import COMPLETE_ANSWER
from promptci.support.values import Text, as_typed


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("it is empty, so the check would say the same of every answer")
    return text


def _metric_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,59}", name):
        raise ValueError("it should be up to 60 letters, digits, spaces, `_` and `-`")
    if name in (PASS_RATE, COMPLETE_ANSWER):
        raise ValueError(f"every suite has a `{name}` already")
    return name


MetricName = Annotated[Text, AfterValidator(_metric_name)]
Phrase = Annotated[Text, AfterValidator(_not_empty)]
# Converted to text first, so that `true` is refused and not read as 1.
Count = Annotated[NonNegativeInt, BeforeValidator(as_typed)]
