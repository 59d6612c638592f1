"""What a pull request costs with promptci, and with promptfoo run once on each side. Run `make bench-dollars`.

The dollars are the account of a mock that bills prompt caching as the providers document it.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import PROMPTCI, measure, mock_environ
from benchmarks.peers.workloads import PEERS, QUIET, write_yaml
from tests.fakes.caching import CachingProvider

CASES = 200
POLICY = "Be kind to them. " * 1411  # 6,000 tokens, as the mock counts
ANSWER = "You can return it within 30 days. " * 6
TESTS = [{"vars": {"ticket": f"Can I return item {n}?"}} for n in range(CASES)]
MODELS = {"claude-sonnet-4-6": "anthropic:messages", "gpt-6.1-sol": "openai:responses"}


class Promptci:
    def __init__(self, model: str, folder: Path, environ: dict[str, str]) -> None:
        self.model, self.folder, self.environ = model, folder, environ
        self.write("Rev 0. ")
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for step in (["init", "--quiet", "--initial-branch=main"], ["add", "."], ["commit", "--quiet", "-m", "base"]):
            subprocess.run(["git", *identity, *step], cwd=folder, check=True)

    def write(self, edit: str) -> None:
        suite = {"model": self.model, "max_tokens": 200, "system": edit + POLICY, "prompt": "{{ ticket }}"}
        write_yaml(self.folder / "s.promptci.yaml", suite | {"assert": [{"contains": "30 days"}], "tests": TESTS})

    def push(self, edit: str) -> None:
        self.write(edit)
        measure([PROMPTCI, "compare", "--budget-tokens", "10000000"], self.folder, self.environ)


class Promptfoo:
    """Its own cache of answers stays on, so a later push pays only for the head."""

    def __init__(self, model: str, folder: Path, environ: dict[str, str]) -> None:
        self.model, self.folder, self.environ = model, folder, environ | QUIET

    def push(self, edit: str) -> None:
        config = {
            "prompts": ["file://prompt.json"],
            # It keeps Claude's answers between runs only for a provider with a label.
            "providers": [{"id": f"{MODELS[self.model]}:{self.model}", "label": self.model}],
            "defaultTest": {"assert": [{"type": "contains", "value": "30 days"}]},
            "tests": TESTS,
        }
        write_yaml(self.folder / "promptfooconfig.yaml", config)
        for side in ("Rev 0. ", edit):
            turns = [{"role": "system", "content": side + POLICY}, {"role": "user", "content": "{{ ticket }}"}]
            (self.folder / "prompt.json").write_text(json.dumps(turns))
            command = [str(PEERS / "node_modules/.bin/promptfoo"), "eval", "--no-table", "--no-progress-bar"]
            measure([*command, "--no-write"], self.folder, self.environ)


def bills(tool: type, model: str) -> list[tuple[float, int]]:
    """The dollars and calls of two pushes, far enough apart for the provider's cache to be cold."""
    found = []
    with CachingProvider() as server, tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
        server.say = lambda call: ANSWER
        project = tool(model, Path(folder), mock_environ(server.url, Path(home)))
        for edit in ("Rev 1. ", "Rev 2. "):
            project.push(edit)
            found.append((server.usd, len(server.calls)))
            server.usd, server.calls, server.entries = 0.0, [], set()
    return found


def main() -> None:
    print("| Model | Push | promptci | promptfoo | Ratio |\n|---|---|--:|--:|--:|")
    for model in MODELS:
        rows = zip(("first", "each later one"), bills(Promptci, model), bills(Promptfoo, model), strict=True)
        for push, ours, theirs in rows:
            cells = " | ".join(f"${usd:.2f}, {calls} calls" for usd, calls in (ours, theirs))
            print(f"| {model} | {push} | {cells} | **{theirs[0] / ours[0]:.1f}×** |", flush=True)


if __name__ == "__main__":
    main()
