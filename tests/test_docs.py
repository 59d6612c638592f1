"""The manual's examples work, its links lead somewhere, and its generated parts are current."""

import re
import shlex
from contextlib import suppress

import click
import pytest
import yaml

from promptci.cli.main import main
from tests.repo import PROJECT
from tools import commands_page

PAGES = {
    str(path.relative_to(PROJECT)): path.read_text(encoding="utf-8")
    for pattern in ("*.md", "docs/*.md", "examples/*/README.md")
    for path in sorted(PROJECT.glob(pattern))
}


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)]


def named(ending):
    files = [(match[1], block) for block in blocks("yaml") if (match := re.match(rf"# (\S*{ending})\n", block))]
    return [pytest.param(name, block, id=name) for name, block in files]


@pytest.mark.parametrize(("name", "text"), named(r"\.promptci\.yaml"))
def test_each_whole_suite_runs(repo, provider, name, text):
    provider.answer = lambda call: "YES"
    repo.write(name, text)

    result = repo.run("--require-pinned")

    assert set(result.statuses.values()) <= {"passed", "failed"}
    assert provider.calls


@pytest.mark.parametrize(("name", "text"), named(r"(?<= )promptci\.yaml"))
def test_each_configuration_loads(repo, name, text):
    repo.write(name, text)
    repo.write("a.promptci.yaml", {"model": "ollama/small", "prompt": "Hi", "tests": [{"assert": ["is_json"]}]})

    assert repo.promptci("check").code == 0


def test_all_yaml_parses():
    documents = [yaml.load(block, yaml.CBaseLoader) for block in blocks("yaml")]

    assert {type(document) for document in documents} - {type(None)} == {dict, list}


def test_each_command_and_flag_exists():
    lines = [line for block in blocks("sh") for line in block.splitlines() if line.startswith("promptci ")]
    lines += re.findall(r"`(promptci [a-z]+ -[^`]+)`", "\n".join(PAGES.values()))
    assert len(lines) > 20
    for line in lines:
        _, name, *arguments = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
        command = main.get_command(click.Context(main), name)
        # The files that an example names are not here, and a flag may be mentioned without its value.
        with suppress(click.BadOptionUsage):
            command.make_parser(click.Context(command)).parse_args(arguments)


def test_the_python_example_runs(repo, provider, monkeypatch, capsys):
    repo.promptci("init")
    repo.commit()
    monkeypatch.chdir(repo.root)

    exec(next(block for block in blocks("python") if "import promptci" in block))

    assert capsys.readouterr().out == "pass []\n"


def anchors(text):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.+)", text, re.M)}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", PAGES[page], flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (PROJECT / page).parent / path if path else PROJECT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target.read_text(encoding="utf-8")), anchor


def test_the_list_of_commands_and_flags_is_current():
    assert PAGES["docs/command-line.md"] == commands_page.current_page(), "run `make docs`"
