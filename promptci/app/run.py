"""From a plan to a record. The command line, the action, the Python API and the server all come through here."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property

from msgspec.structs import replace

from promptci.app.records import finish
from promptci.app.repository import Repo
from promptci.calls.budget import Budget
from promptci.calls.caller import Caller, CallSettings
from promptci.calls.state import STATE_FOLDER
from promptci.core.amount import Amount, Ledger
from promptci.core.case import Case, Target
from promptci.core.errors import Unanswered
from promptci.core.record import BudgetUse, Objection, Record, Results
from promptci.core.request import Model
from promptci.core.sample import Sample
from promptci.evaluation.engine import Afterwards, Progress, TrialMaker, evaluate, live_trial, preview
from promptci.evaluation.forecast import Forecast, estimate_with_pushes, forecast
from promptci.evaluation.plan import Plan
from promptci.support.problems import Place, Problem, UsageError


def _no_progress(done: int, total: int) -> None:
    pass


class Run:
    """One plan, carried out once. With a ledger, the budget is shared with other runs."""

    def __init__(
        self, repo: Repo, plan: Plan, ledger: Ledger | None = None, make_trial: TrialMaker = live_trial
    ) -> None:
        self.repo, self.plan = repo, plan
        self._ledger, self._make_trial = ledger, make_trial

    @cached_property
    def caller(self) -> Caller:
        repo, plan, options = self.repo, self.plan, self.repo.options
        settings = CallSettings(
            state_folder=options.cache_dir or repo.root / STATE_FOLDER,
            # A cached answer says nothing of today's model, and that goes for judges and programs too.
            use_cache=options.cache and plan.mode not in ("drift", "candidate"),
            concurrency=options.concurrency,
            timeout=options.timeout,
            record=options.record,
            replay=options.replay,
        )
        caller = Caller(settings, repo.environ, plan.prices, Budget(plan.budget, self._ledger), repo.redactor)
        return repo.cleanup.enter_context(closing(caller))

    @cached_property
    def _forecast(self) -> Forecast:
        """It looks every request up in the cache, so it is made only if something asks for it."""
        return forecast(self.plan.needed.values(), self.caller)

    async def record(self, stop: asyncio.Event, progress: Progress = _no_progress) -> Record:
        """Once `stop` is set, what is left is undecided. Raises `UsageError`."""
        return self.finish(await self.results(stop, progress))

    async def results(
        self, stop: asyncio.Event, progress: Progress = _no_progress, afterwards: Afterwards | None = None
    ) -> Results:
        """For a caller that has something to add before the verdict is drawn."""
        if self.plan.mode == "check" or self.repo.options.dry_run:
            return self.preview()
        self._refuse_what_cannot_run()
        results = await evaluate(self.plan, self.caller, stop, progress, self._make_trial, afterwards)
        # A program's models, and so its keys, are known only once it has run.
        keyless = {case.bare_reason for case in results.cases if case.cause == "no_key"}
        return replace(results, objections=(*results.objections, *self._without_keys(keyless)))

    def preview(self) -> Results:
        """What would be run, and what it would cost. No model is called."""
        plan, this_run = self.plan, None
        if plan.mode != "check":
            self.require_prices()
            this_run = self._forecast.estimate
        return replace(
            preview(plan), estimate=estimate_with_pushes(plan, this_run), budget=BudgetUse(plan.budget, Amount())
        )

    def finish(self, results: Results) -> Record:
        return finish(results, self.plan.policy, self.repo.redactor)

    async def answers(self, wanted: Iterable[tuple[Target, int]]) -> Sequence[Sample | Unanswered]:
        """Each target's sample of that index, ungraded. Call it inside `async with run.caller`."""

        async def answer(target: Target, index: int) -> Sample | Unanswered:
            try:
                return self.repo.redactor.data(await target.answer(self.caller, index))
            except Unanswered as problem:
                return Unanswered(problem.cause, self.repo.redactor.text(problem.message))

        answers = await asyncio.gather(*(answer(*each) for each in wanted))
        self._without_keys(
            {each.message for each in answers if isinstance(each, Unanswered) and each.cause == "no_key"}
        )
        return answers

    def require_prices(self, models: Mapping[Model, Case] | None = None) -> None:
        """For the models that the plan will call, unless others are given, each with a case that needs it."""
        if self.plan.budget.usd is None:
            return
        problems = [
            Problem(
                f"a dollar budget cannot be kept, because {model.id} has no known price",
                f"add `prices: {{{model.id}: {{input: 1.0, output: 5.0}}}}` (dollars a million tokens) "
                "to promptci.yaml",
                Place(case.suite),
            )
            for model, case in (models or self._forecast.models).items()
            if self.plan.prices.rates(model) is None
        ]
        if problems:
            raise UsageError(*problems)

    def _refuse_what_cannot_run(self) -> None:
        cases = [case for pair in self.plan.needed.values() for case in pair.sides]
        if any(map(self.caller.missing_key, {model for case in cases for model in case.models()})):
            # No key is needed for an answer that is cached.
            users = {self.caller.missing_key(model): model for model in self._forecast.models}
            self._without_keys({f"{key} is not set, and {users[key].id} has to be called" for key in users if key})
        if lacking := dict.fromkeys(check.lacks for case in cases for check in case.assertions if check.lacks):
            raise UsageError(*lacking)
        self.require_prices()

    def _without_keys(self, reasons: set[str]) -> list[Objection]:
        """A missing key is bad configuration, except in a run that is never given one."""
        options = self.repo.options
        if reasons and options.keyless_advice is None:
            raise UsageError(*(Problem(reason, options.key_hint) for reason in sorted(reasons)))
        return [Objection("incomplete", options.keyless_advice)] if reasons and options.keyless_advice else []
