"""What the application accepts from the model."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Tone = Literal["calm", "encouraging", "cautious"]


class Metric(StrEnum):
    SLEEP = "sleep"
    HEART_RATE_VARIABILITY = "hrv"
    RESTING_HEART_RATE = "rhr"
    STEPS = "steps"


@dataclass
class Briefing:
    tone: Tone
    metric: Metric
    advice: str
