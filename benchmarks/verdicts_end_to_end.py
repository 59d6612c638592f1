"""The rates of `verdicts.py`, through `promptci compare` and `promptci drift`, on suites unlike its reference mix.

Each suite has 8 to 30 cases with a rule and a judge. Pass rates are spread evenly, and the judge errs 3% of the time.

python -m benchmarks.verdicts_end_to_end [PULL_REQUESTS]
"""

import os
import random
import sys
import tempfile
from pathlib import Path

from tests.fakes.provider import FakeProvider, http_error
from tests.repo import Repo

CHANGES = {
    "harmless": lambda rates: (rates, rates),
    "one case, 0.99 to 0.02": lambda rates: ([0.99, *rates[1:]], [0.02, *rates[1:]]),
    "one case, 0.99 to 0.3": lambda rates: ([0.99, *rates[1:]], [0.3, *rates[1:]]),
    "one case, 0.99 to 0.5": lambda rates: ([0.99, *rates[1:]], [0.5, *rates[1:]]),
    "one case, 0.7 to 0": lambda rates: ([0.7, *rates[1:]], [0.0, *rates[1:]]),
    "all rates × 0.8": lambda rates: (rates, [rate * 0.8 for rate in rates]),
    "all rates × 0.9": lambda rates: (rates, [rate * 0.9 for rate in rates]),
}


def model(rates: dict[str, list[float]], rng: random.Random):
    def answer(call):
        if rng.random() < 0.005:
            return http_error(400)
        if call.model == "judge":
            return "NO" if rng.random() < 0.03 else "YES"
        return "ok" if rng.random() < rates[call.texts[0]][int(call.prompt)] else "no"

    return answer


def suite(cases: int, side: str) -> dict:
    checks = [{"contains": "ok"}, {"llm_judge": "Is it polite?"}]
    tests = [{"name": f"t{number}", "prompt": str(number)} for number in range(cases)]
    return {"model": "ollama/m", "judge": "ollama/judge", "system": side, "assert": checks, "tests": tests}


def trial(repo: Repo, provider: FakeProvider, change, command: str, rng: random.Random) -> bool:
    """Whether it is anything but green."""
    cases = rng.randint(8, 30)
    base, head = change([rng.betavariate(4, 0.4) for _ in range(cases)])
    repo.write("a.promptci.yaml", suite(cases, "base"))
    flags = ("--no-cache", "--concurrency", 16, "--budget-tokens", 10**9)
    provider.calls.clear()
    provider.answer = model({"base": base, "head": head}, rng)
    if command == "drift":
        (repo.root / "promptci-baseline.json").unlink(missing_ok=True)
        repo.promptci("drift", "--update-baseline", *flags)
        provider.answer = model({"base": head}, rng)
    else:
        repo.commit()
        repo.write("a.promptci.yaml", suite(cases, "head"))
    return repo.promptci(command, *flags).code != 0


def main(runs: int) -> None:
    os.environ |= {f"GIT_{role}_{key}": "bench" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    rng = random.Random(11)
    print("| Change | `compare` | `drift` |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, FakeProvider() as provider:
        os.environ |= provider.environ
        repo = Repo(Path(folder))
        for name, change in CHANGES.items():
            counts = {
                "compare": runs * (5 if name == "harmless" else 1),
                "drift": runs // (1 if name == "harmless" else 3),
            }
            cells = (
                f"{sum(trial(repo, provider, change, command, rng) for _ in range(count))} of {count}"
                for command, count in counts.items()
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 60)
