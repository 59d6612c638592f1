"""The team's own test runner. Each test in its JUnit file is a case, and the test's result is the answer."""

import asyncio
import json
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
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
from promptci.targets.meter import Meter, MeterFor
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


class _Lent(Struct):
    """One sample's source of calls, lent to tests that have none. It keeps a cached request and a fresh one."""

    calls: Calls
    examples: dict[bool, tuple[Request, int]] = {}

    @property
    def cleanup(self) -> AsyncExitStack:
        return self.calls.cleanup

    async def sample(self, request: Request, index: int) -> Sample:
        sample = await self.calls.sample(request, index)
        self.examples.setdefault(sample.cached, (request, index))
        return sample


class _Round(Struct):
    """One sample of each test."""

    index: int
    asking: dict[str, Calls] = {}
    results: Results = {}
    examples: dict[bool, tuple[Request, int]] = {}


class TestRunner(Program):
    key = "test_command"

    def __init__(self, home: Home, arguments: Sequence[str]) -> None:
        check_arguments(arguments, self.key)
        if not any(JUNIT in argument for argument in arguments):
            hint = f'have the runner write its results there, as in `[pytest, "--junitxml={JUNIT}"]`'
            raise Invalid(f"`{self.key}` has no `{JUNIT}`", hint, (self.key,))
        super().__init__(home, arguments)
        self._is_pytest = False
        self._rounds: dict[tuple[int, int], _Round] = {}
        self._times_asked: Counter[tuple[str, int]] = Counter()
        self._one_run = asyncio.Lock()
        self._stopped: Unanswered | None = None
        self.tests = self._list()
        """Each test's place in the repo, if that is known."""

    def _list(self) -> dict[str, tuple[str, int] | None]:
        """pytest skips every test. Any other runner runs them, with each model call refused."""
        listing = self._outcomes(None, lambda _: Meter(_NoCalls(), 0, DEFAULT_OUTPUT_CAP, self.workspace), listing=True)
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
        # A sample is asked for again when its cached calls are too old, so it must not be given an earlier result.
        name = target.variables["test"]
        this = self._rounds.setdefault((index, self._times_asked[name, index]), _Round(index))
        self._times_asked[name, index] += 1
        this.asking[name] = calls
        async with self._one_run:
            if name not in this.results and not self._stopped:
                await asyncio.sleep(_GATHER_SECONDS)
                await self._run(this, _Lent(calls, this.examples), target.output_cap)
        result = self._stopped or this.results[name]
        if isinstance(result, Unanswered):
            raise Unanswered(result.cause, result.message)
        if True in this.examples:  # These are free, and tell `calls` how old the answers behind the result are.
            await asyncio.gather(*(calls.sample(*example) for example in this.examples.values()))
        return known_free(result) if self.home.first_samples else result

    async def _run(self, this: _Round, lent: _Lent, output_cap: int) -> None:
        own = {digest_bytes(name.encode()): calls for name, calls in this.asking.items()}

        def new_meter(ticket: str | None) -> Meter:
            return self.meter(own.get(ticket or "", lent), this.index, output_cap)

        wanted = (this.asking if self._is_pytest else self.tests).keys() - this.results.keys()
        this.results |= await self._results(wanted, new_meter)
        first = self.home.first_samples
        if first and not first.reached and any(isinstance(each, Sample) for each in this.results.values()):
            # Many tests may need no model, so only a whole run with no call shows that the gateway is missed.
            if others := self.tests.keys() - this.results.keys():
                this.results |= await self._results(others, new_meter)
            if not first.reached:
                self._stopped = first.missed("in a whole run of its tests")

    async def _results(self, wanted: Collection[str], new_meter: MeterFor) -> Results:
        try:
            outcomes, meters = await self._outcomes(wanted, new_meter)
        except Unanswered as fault:
            return dict.fromkeys(wanted, fault)
        any_fault = next((meter.fault for meter in meters.values() if meter.fault), None)
        results: Results = {}
        for name in wanted:
            outcome, meter = outcomes.get(name), meters.get(digest_bytes(name.encode())) or new_meter(None)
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
        self, wanted: Collection[str] | None, new_meter: MeterFor, listing: bool = False
    ) -> tuple[dict[str, Outcome], dict[str | None, Meter]]:
        """Runs the runner once. Also gives the meter of each ticket. Raises `Unanswered`."""
        meters: dict[str | None, Meter] = {}

        def meter_for(ticket: str | None) -> Meter:
            return meters.get(ticket) or meters.setdefault(ticket, new_meter(ticket))

        clock = meter_for(None)
        with tempfile.TemporaryDirectory(prefix="promptci-tests-", ignore_cleanup_errors=True) as scratch:
            junit, order = Path(scratch, "results.junit.xml"), Path(scratch, "order.json")
            order.write_text(json.dumps({"listing": listing, "tests": wanted and sorted(wanted)}))
            plugins = ",".join(filter(None, (self.workspace.environ.get("PYTEST_PLUGINS"), "promptci_pytest")))
            # With its own cache, promptfoo would give both sides and every sample the same answer.
            environ = {"PROMPTCI_ORDER": str(order), "PYTEST_PLUGINS": plugins, "PROMPTFOO_CACHE_ENABLED": "false"}
            arguments = [argument.replace(JUNIT, str(junit)) for argument in self.arguments]
            async with launched(
                self.workspace, self.folder, arguments, meter_for, TICKETS | environ, only_logs=True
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
