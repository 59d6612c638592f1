"""promptfoo itself and promptci, on the same configs and the same model. Run `make test-promptfoo`."""

import json
import os
import socket
import subprocess
from collections import Counter

import pytest

from benchmarks.peers.workloads import QUIET
from tests.promptfoo.configs import ALIKE, answer, is_judge, write
from tests.repo import PROJECT

pytestmark = pytest.mark.promptfoo


def on_the_wire(call):
    """Without the differences that docs/promptfoo.md lists. Of a judge's request, only the model has to agree."""
    if is_judge(call):
        return call.model
    body = {key: value for key, value in call.body.items() if key not in ("store", "service_tier", "stream")}
    for key in ("max_tokens", "max_completion_tokens", "max_output_tokens", "system", "instructions"):
        body.pop(key, None)
    if body.get("text") == {"format": {"type": "text"}}:
        del body["text"]
    if call.api == "messages":
        body.pop("temperature", None)
    turns = body.pop("messages", None) or body.pop("input")
    roles = ["user"] if isinstance(turns, str) else [turn["role"] for turn in turns if turn["role"] != "system"]
    return json.dumps([call.api, call.cap, roles, call.texts, body], sort_keys=True)


@pytest.mark.parametrize("name", ALIKE)
def test_the_requests_and_each_result_agree(name, repo, provider, tmp_path):
    assert [each for _, each in socket.if_nameindex()] == ["lo"], "promptfoo reports home, so it gets no network"
    provider.answer = answer
    config, results = write(repo, ALIKE[name]), tmp_path / "results.json"

    command = [PROJECT / ".bench/node_modules/.bin/promptfoo", "eval", "-c", config, "-o", results]
    environ = os.environ | QUIET | {"HOME": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    flags = ["--no-cache", "--no-table", "--no-progress-bar", "--no-write"]
    done = subprocess.run([*command, *flags], cwd=repo.root, env=environ, capture_output=True, text=True)
    assert results.exists(), done.stdout + done.stderr
    rows = sorted(json.loads(results.read_text())["results"]["results"], key=lambda r: (r["testIdx"], r["promptIdx"]))
    their_requests = {on_the_wire(call) for call in provider.calls}
    provider.calls.clear()

    cases = repo.promptci("run", config, "--json", "--budget-tokens", 10**8).record["cases"]

    our_requests = {on_the_wire(call) for call in provider.calls}
    assert sorted(our_requests - their_requests) == sorted(their_requests - our_requests)
    assert len(cases) == len(rows)
    descriptions = {row["testCase"]["description"] for row in rows}
    for description in descriptions:
        ours = [case["status"] for case in cases if f"{case['name']} ".startswith(f"{description} ")]
        theirs = [row["success"] for row in rows if row["testCase"]["description"] == description]
        assert ours == ["passed" if passed else "failed" for passed in theirs], description
    tally = Counter(case["status"] for case in cases)
    assert tally.keys() == {"passed", "failed"}
    print(f"{name}: {len(their_requests)} distinct requests, {dict(tally)}")
