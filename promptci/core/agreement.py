"""How a judge's grades compare with people's ratings."""

from msgspec import Struct

from promptci.core.record import Grade


class Judged(Struct, frozen=True):
    """An answer, with the mean of people's ratings and a judge's grade."""

    suite: str
    test: str
    answer: str
    rating: float
    grade: Grade


class Agreement(Struct, frozen=True, kw_only=True):
    suite: str
    check: str
    good: int
    bad: int
    """How many answers people rated so."""
    agreed: int
    interval: tuple[float, float]
    kappa: float | None
    """Cohen's. None unless people found both good and bad answers."""
    too_strict: list[Judged]
    too_lenient: list[Judged]
    """Each with the widest disagreement first."""
