"""promptfoo's providers that are no model. A program's variables are the `prompt`, `options` and `context` to pass."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from promptci.core.case import Calls
from promptci.core.errors import Unanswered
from promptci.core.request import Request
from promptci.core.sample import Sample, Usage
from promptci.core.trace import Trace
from promptci.support.digest import digest
from promptci.support.strings import shorten
from promptci.targets.command import Command
from promptci.targets.function import Function
from promptci.targets.program import Program, ProgramTarget
from promptci.workspace.javascript import parse, stringify


class _Asked(ProgramTarget, frozen=True):
    @property
    def question(self) -> str:
        return str(self.variables["prompt"])


class _Provider(Program):
    def target(self, variables: Mapping[str, Any], max_tokens: int | None = None) -> ProgramTarget:
        return _Asked(*astuple(super().target(variables, max_tokens)))


class PythonProvider(_Provider, Function):
    def arguments_for(self, target: ProgramTarget) -> list[Any]:
        return list(target.variables.values())

    async def answer(self, target: ProgramTarget, calls: Calls, index: int) -> Sample:
        sample = await super().answer(target, calls, index)
        try:
            result = self.workspace.redactor.data(parse(sample.text))
        except ValueError:
            result = None
        if not isinstance(result, dict) or result.get("error") or result.get("output") is None:
            error = isinstance(result, dict) and result.get("error")
            said = f"the error `{shorten(str(error))}`" if error else "no mapping with an `output`"
            raise Unanswered("rejected", f"the provider returned {said}")
        output = result["output"]
        return replace(sample, text=output if isinstance(output, str) else stringify(output), reply=result)


class ExecProvider(_Provider, Command):
    def command_for(self, target: ProgramTarget) -> tuple[str, ...]:
        prompt, *data = target.variables.values()
        return (*self.arguments, prompt, *map(stringify, data))

    async def answer(self, target: ProgramTarget, calls: Calls, index: int) -> Sample:
        sample = await super().answer(target, calls, index)
        return replace(sample, text=sample.text.strip())


class Echo(Struct, frozen=True):
    """Its answer is the prompt itself."""

    question: str
    requests: tuple[Request, ...] = ()
    open_ended: bool = False

    @property
    def digest(self) -> str:
        return digest("echo", self.question)

    @property
    def lasting_digest(self) -> str:
        return self.digest

    def trace(self, sample: Sample) -> Trace:
        return Trace(())

    async def answer(self, calls: Calls, index: int) -> Sample:
        return Sample(text=self.question, usage=Usage(), usd=0.0, exchanges=())
