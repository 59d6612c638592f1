"""Run a drift check or try a candidate model. The command line and the action share this."""

import asyncio
import dataclasses
import os
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from promptci.app.foreground import run_in_foreground
from promptci.app.pinning import models_in_use, retirement_notices
from promptci.app.planning import plan_candidates, plan_head
from promptci.app.repository import Repo
from promptci.app.run import Run
from promptci.core.record import Record
from promptci.core.request import Model
from promptci.drift.baseline import (
    BASELINE_FILE,
    NO_BASELINE,
    Baseline,
    Entry,
    Key,
    Update,
    decode_baseline,
    encode_baseline,
)
from promptci.drift.check import DriftCheck, key_of, match_entries
from promptci.evaluation.plan import Plan
from promptci.providers.endpoints import resolve_model
from promptci.providers.lifecycle import listed
from promptci.providers.lifecycle_lookup import look_up
from promptci.suites.discovery import is_under
from promptci.support.formats import replace_file, require_replaceable
from promptci.support.problems import Invalid, UsageError
from promptci.support.strings import counted
from promptci.support.trees import FolderTree

_GOES_ON_FOR = timedelta(days=7)
"""After this, what an unfinished update recorded is no longer today's answers."""


class Checkpoints(Struct, frozen=True):
    """Where a run saves its finished cases as it goes, in case it is killed."""

    save: Callable[[Update], object]
    seconds_apart: float


class DriftOutcome(Struct, frozen=True):
    record: Record
    moved_models: Sequence[str] = ()
    retiring: Sequence[str] = ()
    """The ids of the models that are near their end."""
    unasked: Sequence[str] = ()
    """The ids of those whose provider did not say."""
    update: Update | None = None
    """Set if the check recorded a case."""


def baseline_path(repo: Repo) -> Path:
    return repo.root / (repo.config.drift_baseline or BASELINE_FILE)


def plan_drift(repo: Repo, baseline: Path) -> Plan:
    """A program watches the whole repo by default, and writing its baseline must not count as editing it."""
    path = Path(os.path.relpath(baseline.resolve(), repo.root)).as_posix()
    return plan_head(dataclasses.replace(repo, tree=FolderTree(repo.root, leaving_out=[path])), "drift")


def drift_with_file(repo: Repo, path: Path | None, update: bool) -> Record:
    name = str(path or repo.config.drift_baseline or BASELINE_FILE)
    path = (path or baseline_path(repo)).resolve()
    if path.exists() and not path.is_file():
        raise Invalid(f"the baseline `{name}` is not a plain file", "name a file that can be committed")
    plan = plan_drift(repo, path)
    if (stored := _read(path, name)) is NO_BASELINE and not update:
        raise Invalid(f"there is no baseline in `{name}`", "record one with `promptci drift --update-baseline`")
    if not update or repo.options.dry_run:
        return check_drift(repo, plan, stored, recording=update, anew=update).record

    require_replaceable(path)
    save = partial(_save, path, name)
    outcome = check_drift(repo, plan, stored, recording=True, anew=True, checkpoints=Checkpoints(save, 1))
    if outcome.update:
        save(outcome.update)
    written = f"The baseline is in {name}." if outcome.update else f"Nothing was written to {name}."
    return replace(outcome.record, notices=(*outcome.record.notices, written))


def _read(path: Path, name: str) -> Baseline:
    return decode_baseline(data, name) if path.exists() and (data := path.read_bytes()) else NO_BASELINE


def _save(path: Path, name: str, update: Update) -> None:
    """The file is replaced each time, so updates that run at once take turns by locking its folder."""
    with ExitStack() as turn:
        with suppress(ImportError, OSError):  # Where there is no such lock, what was paid for must still be saved.
            import fcntl

            turn.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX)
        replace_file(path, encode_baseline(update.applied_to(_read(path, name))))


def check_drift(
    repo: Repo,
    plan: Plan,
    stored: Baseline,
    *,
    recording: bool,
    anew: bool,
    alarms: Collection[str] = (),
    checkpoints: Checkpoints | None = None,
) -> DriftOutcome:
    """`recording` makes entries for the cases that have none, and with `anew` for all of them."""
    entries, done = stored.cases, _done_by_last_update(plan, stored) if anew else set()
    check = DriftCheck(plan, () if anew else entries, date.today(), recording=recording, alarms=alarms, done=done)
    removed = [entry for entry in check.without_case(entries) if _is_selected(repo, entry)]

    def update_so_far(whole_answers_only: bool = True) -> Update | None:
        new = check.new_entries(whole_answers_only=whole_answers_only)
        return repo.redactor.data(_update(check, stored, new, removed, anew)) if new else None

    run = Run(repo, check.plan, make_trial=check.make_trial)
    with _saving(checkpoints, update_so_far) if checkpoints else nullcontext():
        results = run_in_foreground(run.results)
    if done:
        notice = f"This goes on with an unfinished update, which had recorded {counted(len(done), 'case')}."
        results = replace(results, notices=(*results.notices, notice))
    if estimate := results.estimate:
        samples = check.samples_per_case
        estimate = replace(
            estimate,
            calls=round(estimate.calls * samples),
            programs=round(estimate.programs * samples),
            expected=estimate.expected * samples,
            worst_case=estimate.worst_case * samples,
        )
        return DriftOutcome(run.finish(replace(results, estimate=estimate)))

    record = run.finish(check.explain(results, removed))
    # An objection means that a suite gave no whole answer, which must not become the standard.
    update = update_so_far(whole_answers_only=bool(record.objections))
    if update and update.unfinished:
        notice = f"Run it again to go on with the other {counted(len(update.unfinished), 'case')}."
        record = replace(record, notices=(*record.notices, f"What was finished is kept. {notice}"))
    outcome = DriftOutcome(record, check.moved_models())
    return replace(repo.redactor.data(_with_retirements(repo, plan, outcome)), update=update)


def _done_by_last_update(plan: Plan, stored: Baseline) -> set[Key]:
    """If it left some of these cases unfinished, the ones that it finished."""
    cases = [pair.case for pair in plan.pairs]
    if not (unfinished := set(stored.unfinished).intersection(map(key_of, cases))):
        return set()
    recent = [entry for entry in stored.cases if date.today() - entry.recorded <= _GOES_ON_FOR]
    return (match_entries(cases, recent).keys() & {entry.key for entry in recent}) - unfinished


def _update(check: DriftCheck, stored: Baseline, new: list[Entry], removed: list[Entry], anew: bool) -> Update:
    known = {(entry.key, entry.fingerprint) for entry in stored.cases}
    renamed = [entry for entry in check.matched.values() if (entry.key, entry.fingerprint) not in known]
    spare = {entry.key for entry in check.without_case(stored.cases)}
    old_names = {entry.key for entry in stored.cases} - check.cases.keys() - spare
    settled = {entry.key for entry in new} | check.failed_for_good()
    return Update(
        entries=[*renamed, *new],
        dropped=[*old_names, *(entry.key for entry in removed)],
        settled=list(settled),
        unfinished=[key for key in check.unmatched if anew and key not in settled],
    )


@contextmanager
def _saving(checkpoints: Checkpoints, update_so_far: Callable[[], Update | None]) -> Iterator[None]:
    """Saves in a thread, so that a slow disk or git server holds up no call."""
    ended = threading.Event()

    def save_what_is_new() -> None:
        saved = 0
        while not ended.wait(checkpoints.seconds_apart):
            # If this fails, so will the save at the end, which reports it.
            with suppress(OSError, UsageError):
                if (update := update_so_far()) and len(update.entries) > saved:
                    checkpoints.save(update)
                    saved = len(update.entries)

    saver = threading.Thread(target=save_what_is_new)
    saver.start()
    try:
        yield
    finally:
        ended.set()
        saver.join()


def _with_retirements(repo: Repo, plan: Plan, outcome: DriftOutcome) -> DriftOutcome:
    """The providers' word on retirements takes the place of the table's."""
    record = outcome.record
    models = {*models_in_use(pair.case for pair in plan.pairs), *_called_by_programs(repo, record)}
    from_table = {model: listed(model) for model in sorted(models, key=lambda model: model.id)}
    no_calls = repo.options.replay or any(case.cause == "cancelled" for case in record.cases)
    lifecycles = from_table if no_calls else asyncio.run(look_up(from_table, repo.environ))
    superseded = retirement_notices(from_table).values()
    notices = retirement_notices(lifecycles)
    return replace(
        outcome,
        record=replace(record, notices=(*notices.values(), *(old for old in record.notices if old not in superseded))),
        retiring=list(notices),
        unasked=[
            model.id for model, known in lifecycles.items() if known.source == "table" and model.id not in notices
        ],
    )


def _called_by_programs(repo: Repo, record: Record) -> Iterator[Model]:
    answers = (answer for case in record.cases if case.head for answer in case.head.answers)
    for name in {call.model for answer in answers for call in answer.sample.exchanges or ()}:
        with suppress(Invalid):
            yield resolve_model(name, repo.config.endpoints)


def try_candidates(repo: Repo, candidates: Sequence[str]) -> Record:
    return run_in_foreground(Run(repo, plan_candidates(repo, list(dict.fromkeys(candidates)))).record)


def _is_selected(repo: Repo, entry: Entry) -> bool:
    """Whether this run would have met the entry's case, if it still existed."""
    narrowed = repo.options.keyword is not None or repo.options.model is not None
    return not narrowed and any(is_under(entry.suite, path) for path in repo.selection or ["."])
