"""The ratings that people gave a prompt's answers."""

import math
from weakref import WeakKeyDictionary

from pydantic import Field, PositiveInt

from promptci.checks.base import Check, Finding, Grader, Setup
from promptci.checks.stored.ratings import Ratings, average, prompt_version, ratings_path, read_ratings
from promptci.core.case import Attempt, Scale
from promptci.support.problems import Invalid
from promptci.support.strings import counted
from promptci.workspace.workspace import Workspace

_read: WeakKeyDictionary[Workspace, dict[str, Ratings]] = WeakKeyDictionary()
"""Each side reads a file once, however many cases use it."""


class MinRating(Check):
    """The ratings that `promptci review` recorded for this version of the prompt average at least this.

    It calls no model. Ratings of an older prompt do not count, and a prompt with none fails.
    See [Ratings](reviewing.md#ratings).

    ```yaml
    - min_rating: 4
    - {type: min_rating, value: 3.5, min_count: 3}
    ```
    """

    name = "min_rating"
    negatable = False
    per_case = True
    reads_answer = False
    value: float = Field(ge=1, le=5)
    """The lowest average that passes, from 1 to 5."""
    min_count: PositiveInt = 1
    """The fewest ratings that the average may rest on."""

    @property
    def metric(self) -> str:
        return "rating"

    @property
    def score_range(self) -> Scale:
        return 1, 5

    def expectation(self) -> str:
        return f"be rated at least {self.value:g} of 5"

    def prepare(self, setup: Setup) -> Grader:
        if (target := setup.subject.target).digest != target.lasting_digest:
            hint = "add `watch`, with the files that can affect the program"
            raise Invalid("without `watch`, any commit would void this command's ratings", hint)
        files, path = _read.setdefault(setup.workspace, {}), ratings_path(setup.suite)
        if path not in files:
            files[path] = read_ratings(setup.workspace.tree, path)
        ratings = files[path].of(prompt_version(setup.subject.model, setup.subject.target))
        setup.depends_on.append(sorted(rating.rating for rating in ratings))
        count = counted(len(ratings), "rating")
        if len(ratings) < self.min_count:
            few = f"this version of the prompt has {count}, and needs {self.min_count}"
            finding = Finding(False, f"{few}; run `promptci review`, then commit `{path}`")
        else:
            mean = average(ratings)
            # Shown rounded down, so that 3.999 does not appear as 4 when it fails a minimum of 4.
            finding = Finding(
                mean >= self.value, f"{count}, averaging {math.floor(mean * 100 + 1e-9) / 100:g}", score=mean
            )

        async def grade(attempt: Attempt) -> Finding:
            return finding

        return grade
