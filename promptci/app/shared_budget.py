"""Run the suites again and again within one budget, as `promptci serve` does."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from promptci.app.options import Options
from promptci.app.planning import plan_head
from promptci.app.repository import open_repo
from promptci.app.run import Run
from promptci.core.record import Record


class SharedBudgetRuns:
    """The runs take turns, and each has what the earlier ones left."""

    def __init__(self, options: Options, environ: Mapping[str, str]) -> None:
        self._options, self._environ = options, environ
        self._turn = asyncio.Lock()
        with open_repo(options, environ) as repo:
            self._left = plan_head(repo).budget

    async def run(self, model: str | None) -> Record:
        """The suites are read anew. Raises `UsageError`."""
        async with self._turn:
            with open_repo(replace(self._options, model=model or self._options.model), self._environ) as repo:
                run = Run(repo, replace(plan_head(repo), budget=self._left))
                budget = run.caller.budget
                try:
                    return await run.record(asyncio.Event())
                finally:
                    self._left = self._left.left_after(budget.spent)
