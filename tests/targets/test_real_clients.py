"""Whole programs on the official SDKs, which are too slow to start for the default tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.repo import PROJECT
from tests.targets.apps import assert_regressed, sample, write_suite

STREAMING_APP = """
    import os, anthropic, openai
    from policy import TEXT

    model, turns = os.environ["APP_MODEL"], [{"role": "user", "content": f"Say this again: {TEXT}"}]
    with anthropic.Anthropic().messages.stream(model=model, max_tokens=20, messages=turns) as stream:
        print("".join(stream.text_stream))
    client = openai.OpenAI()
    with client.responses.stream(model=model, max_output_tokens=20, input=turns) as stream:
        print("".join(event.delta for event in stream if event.type == "response.output_text.delta"))
    chunks = client.chat.completions.create(model=model, max_completion_tokens=20, messages=turns, stream=True)
    print("".join(chunk.choices[0].delta.content or "" for chunk in chunks))
"""


@pytest.mark.node
@pytest.mark.parametrize("program", ["anthropic.js", "openai.js"])
def test_a_streaming_node_program_in_an_npm_workspace(repo, provider, program):
    shutil.copytree(Path(__file__).parent / "node", repo.root, dirs_exist_ok=True)
    subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=repo.root, check=True)
    repo.write(".gitignore", "node_modules\n")
    write_suite(repo, command=["node", program])
    repo.commit()
    repo.edit("policy/index.js", "30 days", "a while")

    result = repo.compare()

    assert_regressed(result)
    assert sample(result, "base")["text"] == "refund: Returns are taken for 30 days."
    assert result.record["spend"]["tokens"] == provider.billed_tokens


@pytest.mark.install
def test_a_streaming_python_program(repo, provider):
    repo.write("app.py", STREAMING_APP)
    repo.write("policy.py", "TEXT = '30 days'")
    write_suite(repo)
    repo.commit()
    repo.write("policy.py", "TEXT = 'a while'")

    result = repo.compare(env={"APP_MODEL": "any"})

    assert_regressed(result)
    assert sample(result, "base")["text"].splitlines() == ["Say this again: 30 days"] * 3


@pytest.mark.live
def test_a_real_servers_replies_stream_to_both_sdks(repo, live):
    repo.write("app.py", STREAMING_APP)
    repo.write("policy.py", "TEXT = '30 days'")
    write_suite(repo, {"min_length": 1}, allow_truncated=True)

    result = repo.run(env={"APP_MODEL": "smollm2:135m"})

    answer = sample(result)
    assert result.code == 0
    assert answer["text"] == "\n".join(call["answer"] for call in answer["exchanges"]).rstrip("\n")
    assert 3 <= answer["usage"]["output_tokens"] <= 60


@pytest.mark.live
def test_the_example_catches_an_edit_to_its_helper_on_a_real_model(repo, live):
    shutil.copytree(PROJECT / "examples/helpdesk", repo.root, dirs_exist_ok=True)
    repo.commit()
    repo.edit("policies.py", "within 45 days", "within a while")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    result = repo.compare("-k", "return_window", env={"PATH": path, "HELPDESK_MODEL": "smollm2:360m"})

    assert_regressed(result, "45 days")
