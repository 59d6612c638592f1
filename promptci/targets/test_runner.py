"""The team's own test runner. Each test in its JUnit file is a case, and the test's result is the answer."""

import asyncio
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.case import Calls
from promptci.core.errors import Unanswered
from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.support.digest import digest_bytes
from promptci.support.problems import Invalid
from promptci.targets.junit import Outcome, read_junit
from promptci.targets.meter import Meter
from promptci.targets.program import DEFAULT_OUTPUT_CAP, Home, Program, ProgramTarget, check_arguments, known_free
from promptci.targets.resident import TICKETS
from promptci.targets.running import launched

JUNIT = "{junit}"
FAILED = "failed: "
"""Starts the answer of a test that failed."""

_LISTED = "listed by promptci"
_GATHER_SECONDS = 0.05
"""How long a run waits for more tests to be asked for, since starting a runner is slow."""

Results = dict[str, Sample | Unanswered]


class _NoCalls:
    cleanup = AsyncExitStack()

    async def sample(self, request: Request, index: int) -> Sample:
        raise Unanswered("not_cached", "no model is called while the tests are listed; call it inside a test")


class _Round(Struct):
    """One sample of each test."""

    wanted: set[str] = set()
    results: Results = {}


class TestRunner(Program):
    key = "test_command"

    def __init__(self, home: Home, arguments: Sequence[str]) -> None:
        check_arguments(arguments, self.key)
        if not any(JUNIT in argument for argument in arguments):
            hint = f'have the runner write its results there, as in `[pytest, "--junitxml={JUNIT}"]`'
            raise Invalid(f"`{self.key}` has no `{JUNIT}`", hint, (self.key,))
        super().__init__(home, arguments)
        self._is_pytest = False
        self._rounds: dict[tuple[int, int], _Round] = defaultdict(_Round)
        self._one_run = asyncio.Lock()
        self._stopped: Unanswered | None = None
        self.tests = self._list()
        """Each test's place in the repo, if that is known."""

    def _list(self) -> dict[str, tuple[str, int] | None]:
        """pytest skips every test. Any other runner runs them, with each model call refused."""
        listing = self._outcomes(None, partial(Meter, _NoCalls(), 0, DEFAULT_OUTPUT_CAP, self.workspace), listing=True)
        try:
            # In a thread, as this one may be running a loop already. Unlike an executor, this pool lets Ctrl-C end it.
            with ThreadPool(1) as thread:
                outcomes, _ = thread.apply(asyncio.run, [listing])
        except Unanswered as fault:
            hint = "run it by hand to see what it does"
            raise Invalid(f"the tests could not be listed: {fault.message}", hint, (self.key,)) from None
        tests = {
            name: each.place for name, each in outcomes.items() if each.status != "skipped" or each.message == _LISTED
        }
        if not tests:
            raise Invalid("the runner skipped every test", "give it at least one to run", (self.key,))
        return tests

    async def answer(self, target: ProgramTarget, calls: Calls, index: int) -> Sample:
        # A source of calls that asks afresh must not be given what another got from the cache.
        name, this = target.variables["test"], self._rounds[id(calls), index]
        this.wanted.add(name)
        async with self._one_run:
            if name not in this.results and not self._stopped:
                await asyncio.sleep(_GATHER_SECONDS)
                wanted = this.wanted.difference(this.results) if self._is_pytest else set(self.tests)
                this.results |= await self._first_checked(wanted, lambda: self.meter(calls, index, target.output_cap))
        this.wanted.discard(name)
        result = self._stopped or this.results.pop(name, None) or await self.answer(target, calls, index)
        if isinstance(result, Unanswered):
            raise Unanswered(result.cause, result.message)
        return known_free(result) if self.home.first_samples else result

    async def _first_checked(self, wanted: set[str], new_meter: Callable[[], Meter]) -> Results:
        """Many tests may need no model, so only a whole run with no call shows that the gateway is missed."""
        results, first = await self._results(wanted, new_meter), self.home.first_samples
        if first and not first.reached and any(isinstance(each, Sample) for each in results.values()):
            if others := self.tests.keys() - wanted:
                results |= await self._results(others, new_meter)
            if not first.reached:
                self._stopped = first.missed("in a whole run of its tests")
        return results

    async def _results(self, wanted: Collection[str], new_meter: Callable[[], Meter]) -> Results:
        try:
            outcomes, meters = await self._outcomes(wanted, new_meter)
        except Unanswered as fault:
            return dict.fromkeys(wanted, fault)
        any_fault = next((meter.fault for meter in meters.values() if meter.fault), None)
        results: Results = {}
        for name in wanted:
            outcome, meter = outcomes.get(name), meters.get(digest_bytes(name.encode())) or new_meter()
            if outcome is None:
                results[name] = any_fault or Unanswered("transient", "the runner gave no result for this test")
            elif problem := meter.fault or (outcome.status != "passed" and not meter.answered and any_fault):
                results[name] = problem  # The failure is promptci's or the provider's, and not the test's.
            else:
                text = f"{outcome.status}: {outcome.message}" if outcome.status != "passed" else outcome.status
                sample = replace(meter.sample(text), finish="stop")
                # Calls that came with no ticket may be this test's.
                is_unknown = not meter.answered and meters[None].answered
                results[name] = replace(sample, exchanges=None) if is_unknown else sample
        return results

    async def _outcomes(
        self, wanted: Collection[str] | None, new_meter: Callable[[], Meter], listing: bool = False
    ) -> tuple[dict[str, Outcome], dict[str | None, Meter]]:
        """Runs the runner once. Also gives the meter of each ticket. Raises `Unanswered`."""
        meters: dict[str | None, Meter] = defaultdict(new_meter)
        clock = meters[None]
        with tempfile.TemporaryDirectory(prefix="promptci-tests-", ignore_cleanup_errors=True) as scratch:
            junit, order = Path(scratch, "results.junit.xml"), Path(scratch, "order.json")
            order.write_text(json.dumps({"listing": listing, "tests": wanted and sorted(wanted)}))
            plugins = ",".join(filter(None, (self.workspace.environ.get("PYTEST_PLUGINS"), "promptci_pytest")))
            # With its own cache, promptfoo would give both sides and every sample the same answer.
            environ = {"PROMPTCI_ORDER": str(order), "PYTEST_PLUGINS": plugins, "PROMPTFOO_CACHE_ENABLED": "false"}
            arguments = [argument.replace(JUNIT, str(junit)) for argument in self.arguments]
            async with launched(
                self.workspace, self.folder, arguments, meters.__getitem__, TICKETS | environ, only_logs=True
            ) as process:
                process.input.write_eof()
                progress = None
                while progress != (now := (process.logged_bytes, sum(each.asked for each in meters.values()))):
                    progress = now
                    await asyncio.gather(*(meter.settled() for meter in meters.values()))
                    await clock.wait_for(process.exited, process.flooded, starting=listing)
                    if process.exited.done() or process.flooded.done():
                        break
                if not process.exited.done():
                    raise await process.last_words(clock, "print a line or call a model")
                await process.stop()
                await asyncio.gather(*(meter.settled() for meter in meters.values()))
            self._is_pytest = Path(scratch, "pytest").exists()
            try:
                outcomes = read_junit(junit, self.workspace, self.folder)
            except (OSError, SyntaxError):
                raise process.failure(f"wrote no readable JUnit file to `{JUNIT}`") from None

        failed = [name for name, each in outcomes.items() if each.status == "failed"]
        if strays := [name for name in failed if (self._is_pytest if listing else name not in self.tests)]:
            raise process.failure(f"failed at `{strays[0]}`, which is not one of its listed tests")
        if not outcomes:
            raise process.failure("found no test")
        # A part of the tests may rightly end so, as under a limit on coverage, or be all skipped.
        if wanted and len(wanted) == len(self.tests) and not any(meter.fault for meter in meters.values()):
            if process.code and not failed:
                raise process.failure(f"exited with code {process.code}, though no test failed")
            if all(each.status == "skipped" for each in outcomes.values()):
                raise process.failure("skipped every test")
        return outcomes, meters
