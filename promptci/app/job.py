"""Wires the layers together for one run. The commands, the action and the Python API all use it."""

import asyncio
from contextlib import closing
from pathlib import Path

from promptci.app.planner import Planner
from promptci.calls.budget import Budget
from promptci.calls.caller import Caller, CallSettings
from promptci.calls.state import STATE_FOLDER
from promptci.core.amount import DEFAULT_BUDGET_TOKENS, Amount, Ledger
from promptci.core.record import BudgetUse, Record
from promptci.evaluation.engine import Progress, TrialMaker, evaluate, live_trial, preview
from promptci.evaluation.plan import Plan, forecast, missing_keys, require_prices
from promptci.evaluation.shards import share_of
from promptci.evaluation.verdict import conclude
from promptci.providers.prices import Prices
from promptci.support.problems import KEY_HINT, Problem, UsageError


class Job(Planner):
    """Plan first, then preview or execute."""

    @property
    def budget_limit(self) -> Amount:
        """A change can lower the budget in `promptci.yaml` at once, but raises it only once it is merged."""
        tokens, usd = self.options.budget_tokens, self.options.budget_usd
        if tokens is None:
            agreed = DEFAULT_BUDGET_TOKENS if self.terms.budget_tokens is None else self.terms.budget_tokens
            tokens = agreed if self.config.budget_tokens is None else min(agreed, self.config.budget_tokens)
        if usd is None:
            written = (self.terms.budget_usd, self.config.budget_usd)
            usd = min((dollars for dollars in written if dollars is not None), default=None)
        limit = Amount(tokens, usd)
        return share_of(limit, self.options.shard[1]) if self.options.shard else limit

    @property
    def state_folder(self) -> Path:
        return self.options.cache_dir or self.root / STATE_FOLDER

    def open_caller(self, ledger: Ledger | None = None, *, use_cache: bool = True) -> Caller:
        options = self.options
        settings = CallSettings(
            state_folder=self.state_folder,
            use_cache=use_cache and options.cache,
            concurrency=options.concurrency,
            timeout=options.timeout,
            record=options.record,
            replay=options.replay,
        )
        prices = Prices(self.terms.prices, fallbacks=self.config.prices)
        caller = Caller(settings, self.environ, prices, Budget(self.budget_limit, ledger), self.redactor)
        return self.enter_context(closing(caller))

    def preview(self, plan: Plan, caller: Caller | None = None) -> Record:
        """The record with no call made. Given a caller, it has the estimate of what the plan costs."""
        if caller is None:
            return self.finish(preview(plan, None, None))
        outlook = forecast(plan.needed(), caller)
        require_prices(outlook.models, caller)
        return self.finish(preview(plan, outlook.estimate, BudgetUse(self.budget_limit, Amount())))

    def missing_keys(self, plan: Plan, caller: Caller) -> list[Problem]:
        needed = plan.needed()
        models = {model for pair in needed for case in pair.sides for model in case.models()}
        return missing_keys(forecast(needed, caller).models, caller) if any(map(caller.missing_key, models)) else []

    async def execute(
        self,
        plan: Plan,
        caller: Caller,
        stop: asyncio.Event,
        progress: Progress = lambda done, total: None,
        make_trial: TrialMaker = live_trial,
    ) -> Record:
        """A case whose key is missing is left undecided. Ask `missing_keys` first to refuse instead."""
        needed = plan.needed()
        cases = (case for pair in needed for case in pair.sides)
        if lacking := dict.fromkeys(check.lacks for case in cases for check in case.assertions if check.lacks):
            raise UsageError(*lacking)
        if self.budget_limit.usd is not None:
            require_prices(forecast(needed, caller).models, caller)
        return self.finish(await evaluate(plan, caller, stop, progress, make_trial))

    async def carry_out(
        self,
        plan: Plan,
        stop: asyncio.Event,
        progress: Progress = lambda done, total: None,
        make_trial: TrialMaker = live_trial,
        caller: Caller | None = None,
    ) -> Record:
        """The usual way through: a dry run if one was asked for, else refuse a missing key and execute."""
        # A stored answer says nothing of today's model, and that goes for judges and programs too.
        caller = caller or self.open_caller(use_cache=plan.mode not in ("drift", "candidate"))
        if self.options.dry_run:
            return self.preview(plan, caller)
        if problems := self.missing_keys(plan, caller):
            raise UsageError(*problems)
        record = await self.execute(plan, caller, stop, progress, make_trial)
        if keys := {case.bare_reason for case in record.cases if case.cause == "no_key"}:
            raise UsageError(*(Problem(reason, KEY_HINT) for reason in sorted(keys)))
        return record

    def finish(self, record: Record) -> Record:
        return self.redactor.data(conclude(record, self.options.max_cost_increase))
