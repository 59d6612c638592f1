"""`prompts` in promptci.yaml: a changed prompt that no suite reads."""

import pytest

CONFIG = {"model": "claude-haiku-5-5", "prompts": ["prompts"]}
SUITE = {"prompt_file": "../prompts/tested.txt", "tests": [{"name": "one", "assert": [{"min_words": 1}]}]}


@pytest.fixture
def shop(repo, provider):
    repo.write("promptci.yaml", CONFIG)
    repo.write("evals/a.promptci.yaml", SUITE)
    repo.write("prompts/tested.txt", 'Greet. {% include "part.txt" %}\n')
    repo.write("prompts/part.txt", "Briefly.\n")
    repo.write("prompts/bare.txt", "You help.\nNever promise a refund.\n")
    repo.commit()
    return repo


def untested(result):
    return [change["path"] for change in result.record["untested_prompts"]]


def test_it_is_named_with_its_diff_and_costs_nothing(shop, provider):
    shop.edit("prompts/bare.txt", "Never", "Always")

    result = shop.compare("--markdown", "comment.md")

    comment = shop.read("comment.md")
    assert (result.code, provider.calls, untested(result)) == (0, [], ["prompts/bare.txt"])
    assert "1 prompt changed with no test" in comment.split("\n")[0]
    assert "prompts/bare.txt:2" in comment
    assert "Always promise a refund." in comment


def test_what_a_suite_reads_or_what_only_moved_is_not_named(shop):
    shop.edit("prompts/tested.txt", "Greet", "Wave")
    shop.edit("prompts/part.txt", "Briefly", "Warmly")
    shop.git("mv", "prompts/bare.txt", "prompts/moved.txt")
    shop.write("prompts/logo.png", b"\x89PNG\0\0\0\xff")

    assert untested(shop.compare()) == []


def test_new_and_deleted_prompts_are_named(shop):
    shop.git("rm", "prompts/bare.txt")
    shop.write("prompts/deep/new.txt", "Say banana")

    assert untested(shop.compare()) == ["prompts/bare.txt", "prompts/deep/new.txt"]


def test_a_change_cannot_hide_itself_by_dropping_the_glob(shop):
    shop.edit("prompts/bare.txt", "Never", "Always")
    shop.write("promptci.yaml", {"model": CONFIG["model"]})

    assert untested(shop.compare()) == ["prompts/bare.txt"]


def test_a_suite_outside_the_selection_still_counts_as_reading(shop):
    shop.write("other/b.promptci.yaml", SUITE | {"prompt_file": "../prompts/bare.txt"})
    shop.edit("prompts/bare.txt", "Never", "Always")

    assert untested(shop.compare("evals")) == []


def test_with_no_suite_at_all_the_diff_is_shown_and_is_not_green(shop):
    shop.git("rm", "evals/a.promptci.yaml")
    shop.commit()
    assert shop.promptci("compare").code == 2
    shop.edit("prompts/bare.txt", "Never", "Always")

    result = shop.compare()

    assert (result.code, untested(result)) == (3, ["prompts/bare.txt"])


def test_code_reads_a_file_only_if_the_edit_reaches_the_model(shop):
    shop.write("build.py", "def prompt(vars):\n    return open('prompts/bare.txt').read()\n")
    shop.write("b.promptci.yaml", {"prompt_function": "build.py:prompt", "tests": SUITE["tests"]})
    shop.write("prompts/idle.txt", "Be kind.")
    shop.commit()
    shop.edit("prompts/bare.txt", "Never", "Always")
    shop.edit("prompts/idle.txt", "kind", "rude")

    assert untested(shop.compare()) == ["prompts/idle.txt"]


def test_check_points_out_a_glob_that_matches_nothing(shop):
    shop.write("promptci.yaml", CONFIG | {"prompts": "promts/*.txt"})

    assert "`promts/*.txt`, under `prompts`" in shop.promptci("check").stdout
