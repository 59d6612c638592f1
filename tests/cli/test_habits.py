import json
import re
import shlex
import subprocess
import sys

import pytest

from promptci.cli.main import main
from promptci.version import VERSION

KEY = "dummy-key-from-the-file-$HOME"


@pytest.fixture
def shop(repo, provider):
    tests = [{"name": name, "prompt": name, "assert": [{"contains": name}]} for name in ("refund", "refund_eu", "hi")]
    repo.write("evals/shop.promptci.yaml", {"model": "claude-haiku-5-5", "tests": tests})
    repo.commit()
    return repo


@pytest.mark.parametrize(
    "content",
    [
        f"ANTHROPIC_API_KEY={KEY}",
        f"\ufeffANTHROPIC_API_KEY={KEY}\r\nOTHER=1\r\n",
        f"# keys\n\nexport ANTHROPIC_API_KEY = '{KEY}'  # mine\nFLAG\n",
        f'ANTHROPIC_API_KEY="{KEY} "\n',
    ],
)
def test_dotenv_is_read_as_people_save_it(shop, provider, monkeypatch, content):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    shop.write(".env", content.encode())

    assert shop.run().code == 0
    assert {call.headers["authorization"] for call in provider.calls} == {f"Bearer {KEY}"}


def test_the_real_environment_wins_over_dotenv(shop, provider):
    shop.write(".env", f"ANTHROPIC_API_KEY={KEY}")

    assert shop.run().code == 0
    assert provider.calls[0].headers["authorization"].endswith(provider.environ["ANTHROPIC_API_KEY"])


def test_dotenv_in_another_encoding_is_named(shop):
    shop.write(".env", f"ANTHROPIC_API_KEY={KEY}".encode("utf-16"))

    result = shop.run()

    assert result.code == 2
    assert ".env" in result.stderr
    assert "UTF-8" in result.stderr


def test_dotenv_above_the_repo_is_not_read_and_the_missing_key_is_named(shop, provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (shop.root.parent / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}")

    result = shop.run()

    assert (result.code, "ANTHROPIC_API_KEY" in result.stderr, provider.calls) == (2, True, [])


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        ("refund", {"refund", "refund_eu"}),
        ("refund and not eu", {"refund"}),
        ("(hi or eu) and haiku", {"hi", "refund_eu"}),
        ("SHOP", {"refund", "refund_eu", "hi"}),
    ],
)
def test_k_selects_by_suite_name_and_model(shop, expression, names):
    assert set(shop.run("-k", expression).cases) == names


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "-k", "nothing"],
        ["run", "-k", "refund and ("],
        ["run", "-k", ""],
        ["run", "nowhere"],
        ["run", "--budget-usd", "nan"],
        ["run", "--budget-tokens", "-1"],
        ["run", "--shard", "0/4"],
        ["run", "--junit", "evals/shop.promptci.yaml/junit.xml"],
        ["compare", "--base", "nobody"],
        ["compare", "--base", "--help"],
        ["merge", "evals/shop.promptci.yaml"],
        ["rnu"],
    ],
)
def test_bad_usage_is_exit_2_with_no_traceback(shop, arguments):
    result = shop.promptci(*arguments)

    assert result.code == 2
    assert "error" in result.stderr.lower()


def test_a_repo_with_no_suite_is_never_green(repo):
    repo.commit()

    assert [repo.promptci(command).code for command in ("run", "compare", "check")] == [2, 2, 2]


def test_version(repo):
    assert VERSION in repo.promptci("--version").stdout


@pytest.mark.parametrize("command", main.list_commands(None))
def test_help_has_examples(repo, command):
    assert f"promptci {command}" in repo.promptci(command, "--help").stdout.partition("Example")[2]


def test_the_shell_completes_commands_and_flags(repo):
    def complete(words):
        environ = {"_PROMPTCI_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return repo.promptci(env=environ).stdout

    assert complete("promptci comp") == "plain,compare\n"
    assert complete("promptci run --budget-t") == "plain,--budget-tokens\n"


@pytest.mark.parametrize("arguments", [["--help"], ["check"], ["run"], ["compare"]])
def test_no_sdk_is_imported_when_no_call_is_sent(shop, arguments):
    shop.run()
    command = [sys.executable, "-X", "importtime", "-m", "promptci", *arguments]

    done = subprocess.run(command, cwd=shop.root, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"anthropic", "openai", "github", "aiohttp"}


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["compare", "main"], "`promptci compare --base main`"),
        (["run", "evals/shp.promptci.yaml"], "did you mean `evals/shop.promptci.yaml`?"),
        (["run", "refund_eu"], "`-k refund_eu`"),
        (["run", "--model", "llama3"], "write `provider/model`"),
        (["run", "--budget-tokens", "-1"], "a number from 0"),
        (["run", "--concurrency", "0"], "above 0"),
    ],
)
def test_a_slip_is_named_once_with_what_was_meant(shop, arguments, hint):
    shop.write("evals/other.promptci.yaml", shop.read("evals/shop.promptci.yaml"))

    result = shop.promptci(*arguments)

    assert (result.code, result.stderr.count(hint)) == (2, 1)
    assert result.stderr.startswith("error: ")


def test_help_cuts_no_summary_short(repo):
    commands = repo.promptci("--help").stdout.partition("Commands:")[2]

    assert "..." not in commands
    assert len(commands.strip().splitlines()) == len(main.list_commands(None))


def test_the_command_to_reproduce_a_failure_does(shop, provider):
    provider.answer = lambda call: "no" if call.model == "gpt-6-luna" else call.prompt

    report = shop.promptci("run", "--model", "gpt-6-luna").stdout

    command = re.search(r"Reproduce: `promptci (.*)`", report)[1]
    assert (shop.promptci("run").code, shop.promptci(*shlex.split(command)).code) == (0, 1)


def test_a_misspelt_command_is_suggested(repo):
    assert "'compare'" in repo.promptci("comapre").stderr


def test_an_ascii_locale_changes_nothing(shop):
    shop.git("mv", "evals/shop.promptci.yaml", "evals/café.promptci.yaml")
    shop.write(".env", "GREETING=Zoë")

    process = shop.spawn("check", "evals/café.promptci.yaml", "--json", env={"LC_ALL": "C", "PYTHONUTF8": "0"})

    assert json.loads(process.communicate()[0])["suites"] == ["evals/café.promptci.yaml"]
