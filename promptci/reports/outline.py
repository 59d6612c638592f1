"""What a report says, and in what order. The terminal and Markdown differ only in how they draw it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from promptci.core.record import CaseResult, ContractResult
from promptci.reports.answer_changes import change_blocks, with_news
from promptci.reports.blame import blame_blocks
from promptci.reports.blocks import Block, FileLine, Links, Name, Section, Tone, line, message, table
from promptci.reports.cases import details, reproduce, shown_in_full, telling_answers, title
from promptci.reports.metrics import detail_tables, metric_tables, reasons, rows_behind_a_fall
from promptci.reports.overview import KINDS, Kind, Overview
from promptci.reports.prompts import edit_blocks, model_changes, same_edits, untested_blocks
from promptci.reports.spending import out_of_budget, plan_notes, plan_rows, spend_facts
from promptci.reports.tables import breakdown_tables, comparison_table
from promptci.reports.text import quoted
from promptci.reports.tool_calls import changed_sequences
from promptci.support.strings import counted, first_few

_MOST_SEQUENCES = 3
_NAMED = 5
_LISTED = 25
_FEW_ANSWERS = 10
_OPEN_REASONS = 3
_OPEN_NOTICES = 5
_OPEN_PROMPTS = 5
_LARGEST_DROP = 60
"""In points. A suite that shows only a larger fall than this is too small for its pass rate to say anything."""
_UNREMARKABLE = ("passed", "not_run", "unchanged")


class Outline:
    """`links` is None outside the action."""

    def __init__(self, view: Overview, links: Links | None = None) -> None:
        self.view, self.record, self.links = view, view.record, links

    def lead(self) -> list[Section]:
        """The reasons for the verdict that belong to no single case."""
        undecided = () if self.record.verdict == "fail" else self._undecided()
        contracts = Section(self.view.broken_contracts, _contract)
        return _filled(_messages([*undecided, *self._objections()], "warning"), reasons(self.view), contracts)

    def failures(self) -> list[Section]:
        return _filled(Section(self._faults, self._group))

    def cautions(self) -> list[Section]:
        """On a red check, what was left undecided is a side matter."""
        undecided = self._undecided() if self.record.verdict == "fail" else ()
        return _filled(_messages([*undecided, *self._warnings()], "warning"))

    def patterns(self) -> list[Section]:
        return _filled(Section(with_news(self.record), change_blocks))

    def changed_answers(self) -> list[Section]:
        """The patterns, and the most changed answers. With no pattern in many cases, those are probably noise."""
        record, changes = self.record, self.record.summary.answers
        if changes is None:
            return []
        shown = [*(group[0] for group in self._faults), *rows_behind_a_fall(self.view)]
        cases = [record.cases[position] for position in changes.most_changed]
        cases = [case for case in cases if case.gate != "none" and not any(case is other for other in shown)]
        telling = with_news(record) or changes.differing <= _FEW_ANSWERS
        opened = cases[:1] if telling and record.verdict != "fail" else []
        rest = cases[len(opened) :]
        heading = f"{'Other' if opened else 'The most'} changed answers ({len(rest)} of {changes.differing:,})"
        return _filled(
            *self.patterns(),
            Section(opened, partial(self._case, note="the most changed answer")),
            Section(rest, self._case, heading, "folded"),
        )

    @cached_property
    def _faults(self) -> list[list[CaseResult]]:
        # A broad drop has no proved case, so the cases that slipped stand in as examples.
        unproved = (*self.view.of["flaky"], *self.view.of["unconfirmed"]) if self.record.broad_drop else ()
        return shown_in_full(self.view.blocking or [case for case in unproved if sum(case.moves) < 0])

    def figures(self) -> list[Section]:
        record = self.record
        return _filled(
            _messages(model_changes(record.prompt_changes)),
            metric_tables(self.view)[0],
            comparison_table(self.view),
            table(("", "Tokens", "Cost"), plan_rows(record)),
            _messages(list(plan_notes(record, self.links is not None))),
            _messages(record.observations),
        )

    def small_print(self) -> list[Section]:
        return _filled(
            _messages(list(self._limits())),
            Section([facts] if (facts := list(self._facts())) else [], lambda spans: [line(*spans, tone="quiet")]),
        )

    def findings(self, in_full: bool) -> list[Section]:
        """All that is left. Unless `in_full`, a further failure gets one line."""
        view = self.view
        others = [case for case in view.blocking if not any(case is group[0] for group in self._faults)]
        more = partial(self._case, with_checks=not in_full)
        sections = _filled(
            Section(rows_behind_a_fall(view), self._case),
            *self.changed_answers(),
            Section(others, more, f"More failures ({len(others):,})", "folded" if in_full else "listed", most=_LISTED),
            *self.besides_cases(),
            *(self._list(kind) for kind in KINDS if kind not in ("regressed", "failed")),
        )
        return sorted(sections, key=lambda section: section.prominence != "open")

    def besides_cases(self) -> list[Section]:
        record = self.record
        # With no answers to look at, the prompt diff is the whole review.
        open_prompts = 0 if self.view.decided else _OPEN_PROMPTS
        changes = same_edits(record.prompt_changes)
        prompts, notices = changes[open_prompts:], record.notices[_OPEN_NOTICES:]
        untested = record.untested_prompts[_OPEN_PROMPTS:]
        edit = partial(edit_blocks, suites=record.suites)
        prompts_title = "More prompt changes" if open_prompts else "Prompt changes"
        return _filled(
            Section(record.untested_prompts[:_OPEN_PROMPTS], untested_blocks),
            Section(untested, untested_blocks, f"More prompts with no test ({len(untested):,})", "folded"),
            *detail_tables(self.view),
            metric_tables(self.view)[1],
            *breakdown_tables(record),
            Section(changes[:open_prompts], edit),
            _messages(record.notices[:_OPEN_NOTICES]),
            Section(prompts, edit, f"{prompts_title} ({len(prompts):,})", "folded"),
            Section(notices, message, f"More notices ({len(notices):,})", "folded"),
        )

    def _undecided(self) -> Iterator[str]:
        """Each reason once, with the number of cases that it stopped."""
        cases = [case for case in self.record.cases if case.cause]
        if starved := sum(case.cause == "budget" for case in cases):
            yield out_of_budget(self.record, starved, self.links is not None)
        for reason, stopped in self._open_reasons.items():
            side = " on base" if all(case.reason != reason for case in stopped) else ""
            who = quoted(stopped[0].name) if len(stopped) == 1 else counted(len(stopped), "case")
            yield f"{who} {'was' if len(stopped) == 1 else 'were'} left undecided{side}: {reason}"
        if rest := len(cases) - starved - sum(map(len, self._open_reasons.values())):
            yield f"{counted(rest, 'more case')} stopped for other reasons."

    @cached_property
    def _open_reasons(self) -> dict[str, list[CaseResult]]:
        """The commonest reasons besides the budget, which lead the report."""
        by_reason = defaultdict(list)
        for case in self.record.cases:
            if case.cause and case.cause != "budget":
                by_reason[case.bare_reason].append(case)
        # Where something fails too, that is the news, and it must not be pushed off the screen.
        most = 1 if self.record.verdict == "fail" else _OPEN_REASONS
        return dict(sorted(by_reason.items(), key=lambda item: -len(item[1]))[:most])

    def _objections(self) -> Iterator[str]:
        yield from (objection.message for objection in self.record.objections)
        if (drop := self.record.broad_drop) and not self.view.of["regressed"]:
            odds = "once in a million" if drop.chance < 1e-6 else f"once in {1 / drop.chance:,.0f}"
            where = f" in {quoted(drop.suite)} on {quoted(drop.model)}" if drop.suite else ""
            samples = f"over {drop.rounds:,} samples a side" if drop.rounds > 1 else "on their first samples"
            yield (
                f"No single case is proved broken, but {samples} {drop.worse:,}{where} got worse "
                f"and {drop.better:,} better. Chance alone does that less than {odds} runs."
            )

    def _limits(self) -> Iterator[str]:
        """What this run could have seen, and what it left unmeasured."""
        record = self.record
        if record.verdict == "pass" and record.visible_drop:
            least, most = (round(100 * drop) for drop in record.visible_drop)
            points = f"{least}" if least == most else f"{least} to {min(most, 100)}"
            broad = f", or a suite's pass rate falling by {points} points" if least <= _LARGEST_DROP else ""
            yield (
                f"This run would probably have caught one case going from passing to nearly always failing{broad}. "
                "Less than that can be missed."
            )
        if unasked := sum(case.unpaired and case.base is None for case in record.cases):
            yield (
                f"The budget was short, so the base was not run for {counted(unasked, 'case')} that passed. "
                "Fixes and changes in cost were not measured there."
            )

    def _facts(self) -> Iterator[str]:
        view = self.view
        if self.record.mode == "check":
            return
        added = sum(case.change == "added" for case in self.record.cases)
        counts = {"compared": self.record.summary.compared, "added": added, "unchanged": len(view.of["unchanged"])}
        parts: list[str] = []
        for word, number in counts.items():
            if number:
                parts.append(f"{number:,} {word}" if parts else f"{counted(number, 'case')} {word}")
        stored = Counter(case.status for case in view.of["unchanged"] if case.head)
        if stored:
            parts[-1] += f" (from the cache: {', '.join(f'{number:,} {status}' for status, number in stored.items())})"
        if parts:
            yield ", ".join(parts)
        yield from spend_facts(self.record)

    def _warnings(self) -> Iterator[str]:
        view = self.view
        if unconfirmed := len(view.of["unconfirmed"]):
            yield (
                f"To save the budget once the check was red, {counted(unconfirmed, 'more case')} with a changed result "
                f"{'was' if unconfirmed == 1 else 'were'} not retested. Such a change may be real, or chance."
            )
        yield from self.record.eased
        if suited := [board.suite for board in self.record.summary.scoreboards if board.suits_metrics]:
            yield (
                f"If the rows of {quoted(suited[0])} are a sample of a task, some will always fail or flip. "
                "With `gate: metrics` in the suite, only a fall in its means blocks."
            )
        if view.of["untested"]:
            yield "Under `gate: none`, nothing judges these answers. Read them before you merge."
        if view.newly_known:
            yield f"Newly marked as a known failure, so no longer blocking: {self._names(view.newly_known)}."
        if view.of["loosened"]:
            yield f"Passing only because checks were dropped or eased: {self._names(view.of['loosened'])}."
        if view.known_but_passing:
            yield f"Now passing, so `known_failure` can go: {self._names(view.known_but_passing)}."
        if self.record.untested_prompts:
            yield "No test read the prompts below, so review them by eye. `promptci draft FILE` writes tests for one."
        if gone := self.record.removed_suites:
            yield f"Removed, with all their tests: {first_few(map(quoted, gone), len(gone), _NAMED)}."
        if gone := self.record.removed_contracts:
            yield f"Contracts removed: {first_few(map(quoted, gone), len(gone), _NAMED)}."
        changes = changed_sequences(self.record.cases)
        for before, after, cases in changes[:_MOST_SEQUENCES]:
            was, now = (quoted(calls, 200) if calls else "none" for calls in (before, after))
            yield f"Tool calls went from {was} to {now} in {self._names(cases)}."
        if others := sum(len(cases) for _, _, cases in changes[_MOST_SEQUENCES:]):
            yield f"Tool calls changed in other ways in {counted(others, 'case')}."
        if view.unmetered:
            yield (
                f"{counted(view.unmetered, 'case')} unmetered: the program made no call through the gateway, "
                "so any spending of its own is neither counted nor capped."
            )

    def _names(self, cases: Sequence[CaseResult]) -> str:
        several = self.view.several_models
        names = (quoted(case.name, 60) + (f" on {quoted(case.model, 40)}" if several else "") for case in cases)
        return first_few(names, len(cases), _NAMED)

    def _list(self, kind: Kind) -> Section:
        cases = self.view.of[kind]
        heading = f"{KINDS[kind].title} ({len(cases):,})"
        if kind == "untested":  # The answers that changed come first.
            cases = sorted(
                cases, key=lambda case: len({each and each.sample.text for each in telling_answers(case)}) < 2
            )
            return Section(cases, self._case, most=KINDS[kind].most)
        return Section(
            cases, self._case, heading, "verbose" if kind in _UNREMARKABLE else "listed", most=KINDS[kind].most
        )

    def _case(self, case: CaseResult, with_checks: bool = False, note: str = "") -> Iterator[Block]:
        if len(self._open_reasons.get(case.bare_reason, ())) > 1:
            case = replace(case, reason="")  # What stopped many cases is said once, at the top.
        yield line(*title(self.record, case, self.view.several_models, with_checks).spans, note)
        yield from details(self.record, case)
        yield from blame_blocks(case.blame)

    def _group(self, cases: Sequence[CaseResult]) -> Iterator[Block]:
        yield from self._case(cases[0])
        if others := cases[1:]:
            yield line(f"Failing the same way: {self._names(others)}")
        yield line(f"Reproduce: {quoted(reproduce(self.record, cases[0], self.links or Links()), 500)}")


def _filled(*sections: Section) -> list[Section]:
    return [section for section in sections if section.items]


def _messages(texts: Sequence[str], tone: Tone = "plain") -> Section:
    return Section(texts, lambda text: message(text, tone))


def _contract(contract: ContractResult) -> Iterator[Block]:
    yield line(Name(contract.name, "bad"), FileLine(contract.path, contract.line), "contract broken")
    yield from message(contract.message)
