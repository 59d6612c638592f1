"""The workload on pydantic-evals, with its best settings: aiohttp, no progress bar, totals only."""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator, EvaluatorContext


@dataclass
class Rules(Evaluator):
    """All three checks in one evaluator, which is quicker than three."""

    async def evaluate(self, ctx: EvaluatorContext) -> dict[str, bool]:
        text = ctx.output
        return {"contains": "30 days" in text, "regex": bool(re.search(r"order \d+", text)), "length": len(text) <= 200}


@asynccontextmanager
async def task_for(model: str) -> AsyncIterator[Callable]:
    """In place of a model, `function` stands for the application in the current folder."""
    if model == "function":
        sys.path.append(".")
        import app

        async with app.client():
            yield app.answer
        return
    async with AsyncOpenAI(http_client=DefaultAioHttpClient()) as client:

        async def task(variables: dict) -> str:
            messages = [{"role": "user", "content": f"Answer this ticket: {variables['ticket']}"}]
            reply = await client.chat.completions.create(model=model, messages=messages, max_completion_tokens=100)
            return reply.choices[0].message.content

        yield task


async def main(model: str, concurrency: int | None) -> int:
    rows = json.loads(Path("cases.json").read_bytes())
    cases = [Case(name=row["name"], inputs=row["vars"]) for row in rows]
    async with task_for(model) as task:
        dataset = Dataset(name="support", cases=cases, evaluators=[Rules()])
        report = await dataset.evaluate(task, max_concurrency=concurrency, progress=False)
    passed = sum(all(result.value for result in case.assertions.values()) for case in report.cases)
    print(f"{passed} of {len(cases)} passed")
    return passed != len(cases)


sys.exit(asyncio.run(main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else None)))
