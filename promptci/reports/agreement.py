"""A judge's agreement with people, as plain text."""

from promptci.core.agreement import Agreement
from promptci.reports.text import one_line, quoted
from promptci.support.strings import counted, shorten

_LONGEST_ANSWER = 600


def agreement_report(agreement: Agreement, lowest_good: int) -> str:
    (low, high), kappa, answers = agreement.interval, agreement.kappa, agreement.good + agreement.bad
    lines = [
        f"{quoted(agreement.check)} in {one_line(agreement.suite)}",
        f"Agrees with people on {agreement.agreed:,} of {counted(answers, 'answer')}: "
        f"{agreement.agreed / answers:.0%} (95% interval {low:.0%} to {high:.0%}).",
        f"It failed {len(agreement.too_strict):,} of {agreement.good:,} rated {lowest_good} or more, "
        f"and passed {len(agreement.too_lenient):,} of {agreement.bad:,} rated lower.",
        "Rate both good and bad answers: with one kind, a judge that always says the same would do as well."
        if kappa is None
        else f"Cohen's kappa is {kappa:.2f}, where guessing gets 0 and full agreement 1.",
    ]
    for each in (*agreement.too_lenient, *agreement.too_strict):
        verdict = f"{one_line(each.test)}: rated {round(each.rating, 2):g}, but {one_line(each.grade.found)}"
        lines += ["", verdict, *(f"│ {line}" for line in shorten(each.answer, _LONGEST_ANSWER).split("\n"))]
    return "\n".join(lines)
