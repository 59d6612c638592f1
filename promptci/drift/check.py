"""A drift check: the engine's comparison, with a baseline for its base side."""

import dataclasses
import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date

from msgspec.structs import replace

from promptci.calls.caller import Caller
from promptci.checks.complete import COMPLETE
from promptci.core.case import Assertion, Case
from promptci.core.record import COMPLETE_ANSWER, Answer, CaseResult, Grade, Objection, Results, Revision
from promptci.core.sample import Sample
from promptci.drift.baseline import FAILED, PASSED, ROW_SAMPLES, CheckHistory, Entry, Key
from promptci.drift.shifts import Observed, clear_shifts, measures_of, moved_models, served_models
from promptci.drift.trials import Recorder, baseline_depth, recording_trial, shuffled, watching_trial
from promptci.evaluation.comparisons import Comparison
from promptci.evaluation.grading import Grading
from promptci.evaluation.pairing import Pair, fingerprint
from promptci.evaluation.plan import Plan
from promptci.evaluation.samplers import LiveSampler
from promptci.evaluation.scores import scores_of
from promptci.evaluation.trial import GradedSample, Trial, TrialSetup
from promptci.support.digest import digest
from promptci.support.strings import both_ends, first_few

_LONGEST_EXAMPLE = 1500
_MOST_NAMES = 10
_WATCH_LESS = " A `command` counts as edited when any file in its `watch` is, so list only those that it needs."


def key_of(case: Case) -> Key:
    return case.suite, case.name, case.model_id


def alarm_id(cause: Key | str) -> str:
    """A short name for a case that drifted, or any other news, by which the next check learns of it."""
    return digest(cause)[:10]


class DriftCheck:
    """Compares the cases that have an entry. With `recording`, it makes entries for the others."""

    def __init__(
        self,
        head: Plan,
        entries: Sequence[Entry],
        today: date,
        *,
        recording: bool,
        alarms: Collection[str] = (),
        done: Collection[Key] = (),
    ) -> None:
        """Of two entries that fit a case, the later is used. The cases that are `done` are left out."""
        self._today, self._alarms = today, alarms
        self._known_tests = {entry.key[:2] for entry in entries}
        self.cases = {key_of(pair.case): pair.case for pair in head.pairs}
        self._trials: dict[Key, Trial] = {}
        self._recorders: dict[Key, Recorder] = {}
        self._made: dict[Key, Entry] = {}
        self.matched = match_entries(self.cases.values(), entries)
        self.unmatched = [key for key in self.cases if key not in self.matched and key not in done]
        self._depth = baseline_depth(len(self.cases)) if recording else 1
        since = min((entry.recorded for entry in self.matched.values() or (() if recording else entries)), default=None)
        self.plan = dataclasses.replace(
            head,
            pairs=[
                Pair(case if key in self.matched else None, case) for key, case in self.cases.items() if key not in done
            ],
            run_unchanged=True,
            base=Revision(f"baseline of {since}") if since else None,
            head=Revision("today"),
        )

    @property
    def samples_per_case(self) -> float:
        """On average, before any flip is sampled again."""
        return (len(self.matched) + sum(self._depth_of(self.cases[key]) for key in self.unmatched)) / len(
            self.plan.pairs
        )

    def _depth_of(self, case: Case) -> int:
        return self._depth if case.gate == "cases" else min(self._depth, ROW_SAMPLES)

    def make_trial(self, plan: Plan, pair: Pair, caller: Caller) -> Trial:
        case, key = pair.case, key_of(pair.case)
        setup = TrialSetup(
            sampler=LiveSampler(caller, Grading(case, rejection_fails=case.gate != "none")),
            comparisons=[
                Comparison(check, check)
                for check in dict.fromkeys([COMPLETE_ANSWER, *(c.identity for c in case.assertions)])
            ],
            proof=plan.proof,
            can_block=case.known_failure is None,
            needs_both_sides=plan.needs_both_sides(case),
            suite=case.suite,
            model=case.model_id,
            requests=("", case.target.digest),
        )
        if case.gate != "cases":
            setup = replace(setup, comparisons=(), can_block=False)
        if entry := self.matched.get(key):
            self._trials[key] = watching_trial(
                setup, _stored_samples(entry, self._today), alarm_id(key) in self._alarms
            )
        else:
            depth = self._depth_of(case)
            recorder = self._recorders[key] = Recorder(setup.sampler, depth)
            self._trials[key] = recording_trial(replace(setup, sampler=recorder) if depth > 1 else setup, depth)
        return self._trials[key]

    def new_entries(self, *, whole_answers_only: bool) -> list[Entry]:
        """For the cases that have been recorded to the end. Another thread may ask during the run."""
        entries = []
        for key, recorder in list(self._recorders.items()):
            if recorder.is_finished and not (whole_answers_only and _mostly_unanswered(recorder.samples)):
                if key not in self._made:
                    self._made[key] = _entry(self.cases[key], recorder.samples, self._today)
                entries.append(self._made[key])
        return entries

    def failed_for_good(self) -> set[Key]:
        """The cases whose recording met an error of their own. An update must not wait for them."""
        return {
            key
            for key, recorder in list(self._recorders.items())
            for sample in recorder.samples
            if sample.problem and not sample.problem.skipped and sample.problem.cause != "provider_stopped"
        }

    def moved_models(self) -> list[str]:
        return moved_models(self._observed())

    def without_case(self, entries: Iterable[Entry]) -> list[Entry]:
        """The entries whose case is not among today's, under any name."""
        used = {entry.fingerprint for entry in self.matched.values()}
        return [entry for entry in entries if entry.key not in self.cases and entry.fingerprint not in used]

    def explain(self, results: Results, removed: Sequence[Entry]) -> Results:
        """Add what the engine cannot know."""
        edited = [key for key in self.unmatched if key[:2] in self._known_tests]
        new = [key for key in self.unmatched if key[:2] not in self._known_tests and self._known_tests]
        on_another_model = {key[:2] for key in edited}
        gone = [entry.key for entry in removed if entry.key[:2] not in on_another_model]
        then = "Their baseline starts today." if self._depth > 1 else "Add them with --update-baseline."
        watch = _WATCH_LESS if any(self.cases[key].target.open_ended for key in edited) else ""
        notices = [
            f"{why}, so not compared: {_names(keys)}. {advice}".rstrip()
            for why, keys, advice in (
                ("Edited since the baseline", edited, then + watch),
                ("Not in the baseline", new, then),
                ("Removed since the baseline", gone, ""),
            )
            if keys
        ]
        objections = results.objections
        if not self.matched and self._depth == 1:
            message = "No case matches the baseline, so nothing was compared. Record it again with --update-baseline."
            objections = (*objections, Objection("incomplete", message))
        return replace(
            results,
            notices=(*results.notices, *notices),
            objections=objections,
            observations=(*self.moved_models(), *clear_shifts(self._observed())),
            cases=tuple(map(self._with_reason, results.cases)),
        )

    def _with_reason(self, result: CaseResult) -> CaseResult:
        if result.change != "added" or not self._known_tests:
            return result
        edited = (result.suite, result.name) in self._known_tests
        return replace(result, reason="edited since the baseline" if edited else "not in the baseline")

    def _observed(self) -> Iterator[Observed]:
        for key, entry in self.matched.items():
            if (trial := self._trials.get(key)) and trial.head:
                yield entry, _answers(trial.head)


def _names(keys: Iterable[Key]) -> str:
    names = list(dict.fromkeys(name for _, name, _ in keys))
    return first_few(names, len(names), _MOST_NAMES)


def match_entries(cases: Iterable[Case], entries: Sequence[Entry]) -> dict[Key, Entry]:
    """A case that was only renamed or moved keeps its entry."""
    exact = {(entry.key, entry.fingerprint): entry for entry in entries}
    by_content = {entry.fingerprint: entry for entry in entries}
    matched = {}
    for case in cases:
        key, content = key_of(case), fingerprint(case)
        entry = exact.get((key, content)) or by_content.get(content)
        # The few samples of a row cannot show that it alone has drifted.
        if entry and (entry.gate == "cases" or case.gate != "cases"):
            matched[key] = entry if entry.key == key else replace(entry, suite=case.suite, name=case.name)
    return matched


def _mostly_unanswered(samples: Sequence[GradedSample]) -> bool:
    return 2 * sum(not sample.passes(COMPLETE_ANSWER) for sample in samples) > len(samples)


def _answers(samples: Iterable[GradedSample]) -> list[Sample]:
    return [answer.sample for sample in samples for answer in sample.answers]


def _stored_samples(entry: Entry, today: date) -> list[GradedSample]:
    """The first sample, which every trial takes, carries the example."""
    columns = list(zip(*(check.results for check in entry.checks), strict=True))
    kinds = {
        column: GradedSample(
            frozenset(check.identity for check, sign in zip(entry.checks, column, strict=True) if sign == FAILED)
        )
        for column in set(columns)
    }
    samples = [kinds[column] for column in columns]
    if scored := [check for check in entry.checks if check.scores]:
        samples = [replace(each, other_grades=_stored_grades(scored, at)) for at, each in enumerate(samples)]
    if scored or len(kinds) > 1:
        samples = shuffled(samples, random.Random(f"{today} {entry.key}"))
    grades = tuple(
        Grade(check.check, "passed" if check.results[0] == PASSED else "failed", id=check.identity)
        for check in entry.checks
    )
    stored = entry.example if entry.cost_is_comparable else replace(entry.example, usd=None)
    example = Answer(stored, "failed" if FAILED in columns[0] else "passed", grades)
    return [replace(samples[0], answers=(example,)), *samples[1:]]


def _stored_grades(checks: Iterable[CheckHistory], at: int) -> tuple[Grade, ...]:
    return tuple(
        Grade(
            check.check,
            "passed" if check.results[at] == PASSED else "failed",
            id=check.identity,
            metrics=check.scores[at],
            classes=check.classes[at] if check.classes else None,
        )
        for check in checks
    )


def _history(check: Assertion, samples: Sequence[GradedSample]) -> CheckHistory:
    found = [scores_of([check], sample) for sample in samples]
    scores, classes = [each for each, _ in found], [next(iter(each.values()), None) for _, each in found]
    return CheckHistory(
        check.label,
        check.identity,
        "".join(PASSED if sample.passes(check.identity) else FAILED for sample in samples),
        tuple(scores) if any(scores) else (),
        tuple(classes) if any(classes) else (),
    )


def _entry(case: Case, samples: Sequence[GradedSample], today: date) -> Entry:
    answers = _answers(samples)
    ranked = sorted(samples, key=lambda sample: (len(sample.failed), sorted(sample.failed)))
    best = min(ranked[0].answers, key=lambda answer: answer.status != "passed").sample
    measures = measures_of(answers)
    return Entry(
        suite=case.suite,
        name=case.name,
        model=case.model_id,
        fingerprint=fingerprint(case),
        gate=case.gate,
        recorded=today,
        served_models=tuple(sorted(served_models(answers))),
        checks=tuple(_history(check, ranked) for check in case.assertions or [COMPLETE]),
        measures=measures,
        example=Sample(
            text=both_ends(best.text, _LONGEST_EXAMPLE),
            finish=best.finish,
            tool_calls=tuple(
                replace(call, id="", arguments=both_ends(call.arguments, _LONGEST_EXAMPLE)) for call in best.tool_calls
            ),
            usage=answers[0].usage and answers[0].usage.uncached(),
            usd=answers[0].usd and round(answers[0].usd, 12),
            latency=round(answers[0].latency, 2),
        ),
    )
