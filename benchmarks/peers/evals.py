"""The workload on pydantic-evals, with its best settings: aiohttp, no progress bar, totals only."""

import asyncio
import json
import re
import sys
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


async def main(model: str, concurrency: int | None) -> int:
    rows = json.loads(Path("cases.json").read_bytes())
    cases = [Case(name=row["name"], inputs=row["vars"]["ticket"]) for row in rows]
    async with AsyncOpenAI(http_client=DefaultAioHttpClient()) as client:

        async def task(ticket: str) -> str:
            messages = [{"role": "user", "content": f"Answer this ticket: {ticket}"}]
            reply = await client.chat.completions.create(model=model, messages=messages, max_completion_tokens=100)
            return reply.choices[0].message.content

        dataset = Dataset(name="support", cases=cases, evaluators=[Rules()])
        report = await dataset.evaluate(task, max_concurrency=concurrency, progress=False)
    passed = sum(all(result.value for result in case.assertions.values()) for case in report.cases)
    print(f"{passed} of {len(cases)} passed")
    return passed != len(cases)


sys.exit(asyncio.run(main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else None)))
