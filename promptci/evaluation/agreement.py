"""How often a judge agrees with people."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from promptci.core.agreement import Agreement, Judged
from promptci.evaluation.means import rate_interval


def agreements(judged: Iterable[Judged], lowest_good: int) -> list[Agreement]:
    """One for each judge in each suite."""
    by_judge: dict[tuple[str, str], list[Judged]] = defaultdict(list)
    for each in sorted(judged, key=lambda each: (each.rating, each.test, each.answer)):
        by_judge[each.suite, each.grade.check].append(each)
    return [_agreement(by_judge[judge], lowest_good) for judge in sorted(by_judge)]


def _agreement(answers: Sequence[Judged], lowest_good: int) -> Agreement:
    good = [each for each in reversed(answers) if each.rating >= lowest_good]
    bad = [each for each in answers if each.rating < lowest_good]
    too_strict = [each for each in good if each.grade.status != "passed"]
    too_lenient = [each for each in bad if each.grade.status == "passed"]
    total = len(answers)
    agreed, passes = total - len(too_strict) - len(too_lenient), len(good) - len(too_strict) + len(too_lenient)
    by_chance = (passes * len(good) + (total - passes) * len(bad)) / total
    return Agreement(
        suite=answers[0].suite,
        check=answers[0].grade.check,
        good=len(good),
        bad=len(bad),
        agreed=agreed,
        interval=rate_interval(agreed, total),
        kappa=(agreed - by_chance) / (total - by_chance) if good and bad else None,
        too_strict=too_strict,
        too_lenient=too_lenient,
    )
