"""The one line that says whether to merge. It is made of counts and fixed words, never of a stranger's text."""

from collections.abc import Iterator

from promptci.core.record import Record
from promptci.reports.blocks import Tone
from promptci.reports.metrics import headline_level, headline_parts
from promptci.reports.overview import Overview
from promptci.reports.text import signed
from promptci.support.strings import counted

_CAUSES = {
    "budget": "budget spent",
    "no_key": "no API key",
    "cancelled": "cancelled",
    "model_gone": "unknown or retired model",
    "provider_stopped": "provider stopped",
}


def headline(record: Record) -> str:
    return headline_of(Overview(record))


def tone_of(record: Record) -> Tone:
    """A plan is never green, and nor is a run that tested nothing."""
    if record.verdict == "fail":
        return "bad"
    untested = {case.gate for case in record.cases if case.change not in ("unchanged", "removed")} == {"none"}
    untested |= bool(record.untested_prompts)
    return "plain" if record.planned_only else "good" if record.verdict == "pass" and not untested else "warning"


def headline_of(view: Overview) -> str:
    record = view.record
    if record.verdict == "fail":
        first = [*_failures(view)] or ["blocked, with no case regressed" if view.comparing else "blocked"]
        if undecided := view.of["undecided"]:
            first.append(f"{len(undecided):,} undecided")
    elif record.verdict == "incomplete" and not record.planned_only:
        first = [_incomplete(view)]
    else:
        first = [_all_well(view)]
    text = ", ".join([*first, *_news(view)])
    # The mean cost of several candidates is the cost of none of them.
    total = None if record.mode == "candidate" and view.several_models else record.summary.total
    if total and (shift := total.usd or total.tokens) and shift.is_real and shift.ratio and abs(shift.ratio) >= 0.005:
        text += f" · {'cost' if total.usd else 'tokens'} {signed(shift.ratio, ',.0%')}"
    if _called_nothing(view):
        text += " · no model called"
    prefix = {"drift": "Drift: ", "candidate": "Not ready to upgrade: "}.get(record.mode, "")
    text = prefix + text if prefix and record.verdict == "fail" else text[0].upper() + text[1:]
    return f"{text} (shard {record.shard.number}/{record.shard.count})" if record.shard else text


def _called_nothing(view: Overview) -> bool:
    """An unmetered program may have called anything, and a plan has not had its turn."""
    record = view.record
    if record.mode == "check" or not view.needed:
        return True
    return bool(record.spend.cache_hits) and not (record.spend.calls or record.spend.tokens or view.unmetered)


def _failures(view: Overview) -> Iterator[str]:
    record = view.record
    if regressed := view.of["regressed"]:
        yield f"{counted(len(regressed), 'case')} regressed"
        if more := sum(case.status == "failed" for case in view.of["unconfirmed"]):
            yield f"{more:,} more failed but not retested"
    elif drop := record.broad_drop:
        yield f"broad drop: {counted(drop.worse, 'case')} got worse and {drop.better:,} better"
    yield from headline_parts(view, blocks=True)
    if failed := len(view.of["failed"]):
        new, of_all = counted(failed, "new case"), f"{failed:,} of {counted(view.needed, 'case')}"
        yield f"{new if view.comparing else of_all} failed"
    if view.broken_contracts:
        yield f"{counted(len(view.broken_contracts), 'contract')} broken"


def _incomplete(view: Overview) -> str:
    if not (undecided := view.of["undecided"]):
        return "Incomplete"
    causes = {case.cause for case in undecided}
    reason = next((f" ({words})" for cause, words in _CAUSES.items() if causes == {cause}), "")
    return f"Incomplete: {len(undecided):,} of {counted(view.needed, 'case')} undecided{reason}"


def _all_well(view: Overview) -> str:
    record, tested = view.record, view.needed - len(view.of["untested"])
    cases = counted(tested, "case")
    contracts = f", {counted(len(record.contracts), 'contract')} checked" if record.contracts else ""
    if record.mode == "check":
        return f"Valid: {counted(len(record.suites), 'suite')}, {cases}{contracts}"
    if not view.needed:
        if record.mode != "compare" or record.shard:
            return f"No case to run{contracts}"
        return ("Nothing to compare" if view.of["removed"] else "No case changed") + contracts
    if record.planned_only:
        return f"Plan: {cases} to {'compare' if view.comparing else 'run'}"
    if record.mode == "drift" and record.base is None:
        return f"Recorded a baseline of {counted(view.needed, 'case')}; nothing was compared"
    if not tested:
        return "Nothing blocks"
    if record.mode != "drift" and {board.gate for board in record.summary.scoreboards} - {"none"} == {"metrics"}:
        return _no_metric_blocks(view, tested)
    if not view.comparing:
        passed = len(view.of["passed"])
        return f"{cases} passed" if passed == tested else f"{passed:,} of {cases} passed"
    if record.mode == "drift":
        compared = record.summary.compared
        return (
            f"No drift in {counted(compared, 'case')}"
            if compared
            else "No case matches the baseline; nothing was compared"
        )
    if record.mode == "candidate":
        return f"The {'candidates break' if view.several_models else 'candidate breaks'} none of {cases}"
    if sum(case.status == "passed" for case in view.of["added"]) == tested:
        return f"{counted(tested, 'new case')} passed"
    return f"No regressions in {cases}"


def _no_metric_blocks(view: Overview, rows: int) -> str:
    metrics = [metric for board in view.record.summary.scoreboards for metric in board.findings]
    if all(metric.base is None for metric in metrics):
        return counted(
            rows, "new or edited row" if view.record.summary.compared else "new row" if view.comparing else "row"
        )
    verb = "blocks" if any(metric.shift == "fell" for metric in metrics) else "fell beyond noise"
    return f"No metric {verb} in {counted(rows, 'row')}"


def _news(view: Overview) -> Iterator[str]:
    """What a reviewer must see even on a green check: above all, each way of getting green by testing less."""
    record = view.record
    yield from headline_level(view)
    yield from headline_parts(view, blocks=False)
    if untested := view.of["untested"]:
        yield f"{counted(len(untested), 'answer')} not tested"
    if record.eased:
        yield f"{counted(len(record.eased), 'gate')} eased"
    if fixed := view.of["fixed"]:
        yield f"{len(fixed):,} fixed"
    if failing := view.of["still_failing"] if record.verdict == "pass" else ():
        yield f"{len(failing):,} already failing"
    if loosened := view.of["loosened"]:
        yield f"{len(loosened):,} passing only on loosened checks"
    if view.newly_known:
        yield f"{counted(len(view.newly_known), 'known failure')} added"
    elif not view.comparing and view.of["known"]:
        yield counted(len(view.of["known"]), "known failure")
    if view.known_but_passing:
        yield f"{counted(len(view.known_but_passing), 'known failure')} now passing"
    if record.untested_prompts:
        yield f"{counted(len(record.untested_prompts), 'prompt')} changed with no test"
    if record.removed_suites:
        yield f"{counted(len(record.removed_suites), 'suite')} removed"
    if record.removed_contracts:
        yield f"{counted(len(record.removed_contracts), 'contract')} removed"
    gone = set(record.removed_suites)
    if removed := sum(case.suite not in gone for case in view.of["removed"]):
        yield f"{counted(removed, 'case')} removed"
    if record.observations:
        yield f"{counted(len(record.observations), 'other change')} seen"
