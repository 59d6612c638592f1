"""One refund agent, in each real framework. PROMPTCI_TEST_FRAMEWORKS may name a folder that has them already."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes.provider import Reply
from tests.targets.apps import tickets
from tests.targets.gemini import speak_gemini

pytestmark = pytest.mark.install

PACKAGES = ["langchain==1.7.1", "langchain-openai==1.8.11", "pydantic-ai-slim[openai]==2.85.0"]
PACKAGES += ["openai-agents==0.30.0", "google-genai==3.12.0", "fastapi", "uvicorn"]
CASES = {"assert": [{"tool_order": ["verify", "refund"]}, {"contains": "is real"}], "tests": tickets(4)}
SUITES = {
    **{
        name: {"function": f"with_{name}.py:answer", **CASES}
        for name in ("langchain", "pydantic_ai", "agents_sdk", "gemini")
    },
    "fastapi": {
        "service": {
            "command": [sys.executable, "-m", "uvicorn", "with_fastapi:api"],
            "path": "/chat",
            "answer": "reply",
        },
        **CASES,
    },
    "pytest": {"test_command": [sys.executable, "-m", "pytest", "under_pytest.py", "--junitxml={junit}"]},
}


@pytest.fixture(scope="session")
def frameworks(tmp_path_factory):
    if folder := os.environ.get("PROMPTCI_TEST_FRAMEWORKS"):
        return folder
    folder = str(tmp_path_factory.mktemp("frameworks"))
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, *PACKAGES], check=True)
    return folder


def next_step(body):
    """A model that does as its instructions say: a tool and its arguments, or else its answer."""
    said = json.dumps(body)
    order = re.search(r"<\d+>", said)[0]
    if "is refunded" in said:
        return None, ", ".join(re.findall(r"<\d+> is \w+", said))
    return "verify" if "Verify the order first" in said and "is real" not in said else "refund", {"order": order}


def as_openai(call):
    tool, value = next_step(call.body)
    return Reply(tool_calls=[(tool, value)], delay=0.05, id_prefix=tool) if tool else value


def as_gemini(body):
    tool, value = next_step(body)
    return [{"functionCall": {"name": tool, "args": value}} if tool else {"text": value}]


@pytest.mark.parametrize("name", SUITES)
def test_a_refactor_passes_and_a_break_is_caught_and_spend_is_the_servers_count(repo, provider, frameworks, name):
    shutil.copytree(Path(__file__).parent / "frameworks", repo.root, dirs_exist_ok=True)
    repo.write("agent.promptci.yaml", SUITES[name])
    repo.write(".gitignore", "__pycache__\n")
    repo.commit()
    provider.answer = as_openai
    environ = {"PYTHONPATH": frameworks, "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    environ |= speak_gemini(provider, as_gemini) if name == "gemini" else {}

    repo.edit("shop.py", '"Verify the order first, then refund it."', '"Verify the order first, " + "then refund it."')
    refactored = repo.compare(env=environ)
    paid = len(provider.calls)
    repo.edit("shop.py", '"Verify the order first, " + "then refund it."', '"Refund it."')
    broken = repo.compare(env=environ)

    assert (refactored.code, set(refactored.changes.values())) == (0, {"still_passing"}), refactored.output
    assert paid == 3 * len(refactored.cases)
    for number, case in enumerate(refactored.cases.values()):
        calls = case["head"]["answers"][0]["sample"]["exchanges"]
        assert [f"<{number}>" in call["request"] for call in calls] == [True] * 3
    assert (broken.code, set(broken.changes.values())) == (1, {"regressed"}), broken.output
    assert sum(result.record["spend"]["tokens"] for result in (refactored, broken)) == provider.billed_tokens
