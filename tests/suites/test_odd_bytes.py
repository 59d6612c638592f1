"""Bytes that the system or a library refuses give a message with their place, and never a traceback."""

import os

import pytest

from tests.suites.author import DEFAULTS, SUITE

TESTS = [{"name": "a", "vars": {"q": "hi"}}]
LATIN = os.fsdecode(b"caf\xe9")


@pytest.mark.parametrize(("name", "content"), [(f"{LATIN}.csv", "q\nhi\n"), (f"{LATIN}.promptci.yaml", DEFAULTS)])
def test_a_name_that_is_not_utf_8_is_refused_and_can_be_mended(author, repo, name, content):
    repo.write("a.csv", "q\nho\n")
    repo.write(name, content if isinstance(content, str) else content | {"tests": TESTS})
    author.write(tests_file="*.csv")
    assert "is not UTF-8\nhelp: rename the file" in "\n".join(
        line for line in author.refusal().splitlines() if " | " not in line
    )

    repo.commit()
    (repo.root / name).rename(repo.root / name.replace(LATIN, "cafe"))
    assert repo.compare("--base", "HEAD").record["verdict"] == "pass"


def test_such_a_name_elsewhere_does_no_harm(author, repo):
    repo.write(f"{LATIN}.py", "")
    repo.write(f"{LATIN}.yaml", "a: 1")
    author.write(prompt=None, model=None, command=["echo", "hi"], unmetered=None, tests=TESTS)
    repo.commit()
    repo.write(f"{LATIN}.py", "x = 1")
    assert repo.compare("--base", "HEAD", "--dry-run").code == 0


@pytest.mark.parametrize("line", ["A=se\0cret", "'A=secret'=1"])
def test_a_setting_that_no_environment_can_hold(author, repo, line):
    author.write(tests=TESTS)
    repo.write(".env", f"OK=1\n{line}\n")
    report = author.refusal()
    assert (".env:2: error" in report, "cret" in report) == (True, False)


@pytest.mark.parametrize(
    "keys",
    [
        {"assert": [{"snapshot": "a\0b"}]},
        {"assert": [{"json_path": f"$[{'9' * 5000}]"}]},
        {"assert": [{"json_path": "$[?@.a == 1e999]"}]},
        {"prompt": None, "model": None, "command": ["echo", "a\0b"]},
        {"images": "a\0b.png"},
        {"var_files": {"x": "a\0b"}},
    ],
)
def test_a_value_that_the_system_would_refuse(author, keys):
    author.write(tests=TESTS, **keys)
    assert f"{SUITE}:" in author.refusal("--update-snapshots")
