import sys

import pytest

from tests.fakes.provider import http_error
from tests.targets.apps import calls_of, resident

PYTEST = [sys.executable, "-B", "-m", "pytest", "-x", "-p", "no:cacheprovider", "--junitxml={junit}"]
TESTS = """
    import policy, pytest

    def test_window():
        assert "30 days" in ask(policy.TEXT)

    @pytest.mark.parametrize("word", ["a b", "é"])
    def test_echo(word):
        assert ask(word) == word

    def test_no_model(): pass

    @pytest.mark.skip
    def test_later(): assert False
"""
RUNNER = """
    import policy
    def passes(text):
        try: return "30 days" in ask(text)
        except OSError: return False
    failure = '<failure message="no window in the answer" type="AssertionError"/>'
    results = [(name, "" if passes(text) else failure) for name, text in (("window", policy.TEXT), ("b", "30 days!"))]
    cases = "".join(f'<testcase classname="shop" name="{name}">{result}</testcase>' for name, result in results)
    open(sys.argv[1], "w").write(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
"""


@pytest.fixture
def shop(repo, provider, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    repo.write("policy.py", "TEXT = '30 days'")
    repo.write("test_shop.py", resident(TESTS))
    repo.write("tests.yaml", {"test_command": PYTEST})
    return repo


def use_runner(repo, source):
    repo.write("runner.py", resident(source))
    repo.write("tests.yaml", {"test_command": [sys.executable, "runner.py", "{junit}"]})


def test_pytests_tests_are_cases_and_only_a_flipped_one_is_sampled_again(shop, provider):
    shop.commit()
    shop.write("policy.py", "TEXT = 'a while'")

    result = shop.compare("--markdown", "comment.md")

    changes = {name.partition("::")[2]: change for name, change in result.changes.items()}
    passing = dict.fromkeys(["test_echo[a b]", "test_echo[\\xe9]", "test_no_model"], "still_passing")
    assert (result.code, changes) == (1, {"test_window": "regressed"} | passing)
    assert list(calls_of(result).values()) == [["a while"], ["a b"], ["é"], []]
    prompts = [call.prompt for call in provider.calls]
    assert (prompts.count("a b"), prompts.count("a while") > 2) == (1, True)
    assert result.record["spend"]["tokens"] == provider.billed_tokens
    assert "assert '30 days' in 'a while'" in shop.read("comment.md")
    assert result.cases["test_shop.py::test_window"]["path"] == "test_shop.py"


def test_any_other_runner_is_run_whole_and_listing_its_tests_is_free(shop, provider):
    use_runner(shop, RUNNER)
    shop.commit()
    assert (shop.promptci("check").code, provider.calls) == (0, [])
    shop.write("policy.py", "TEXT = 'a while'")

    result = shop.compare("--markdown", "comment.md")

    assert result.changes == {"shop > window": "regressed", "shop > b": "still_passing"}
    assert "no window in the answer" in shop.read("comment.md")
    assert result.record["spend"]["tokens"] == provider.billed_tokens


def test_a_model_that_got_worse_since_the_base_was_cached_blames_no_change(shop, provider):
    use_runner(shop, RUNNER.replace('"30 days!"', 'policy.TEXT + "!"'))
    shop.commit()
    shop.write("policy.py", "TEXT = 'a while'")
    assert shop.compare().code == 1
    shop.write("policy.py", "TEXT = 'within 30 days'")
    provider.answer = lambda call: "no idea"

    assert set(shop.compare().changes.values()) == {"still_failing"}


def test_tests_that_are_asked_for_together_share_one_run_a_side(shop, tmp_path):
    shop.write("conftest.py", f"print(file=open({str(tmp_path / 'runs')!r}, 'a'))")
    shop.commit()
    shop.write("policy.py", "TEXT = f'{30} days'")

    assert (shop.compare().code, (tmp_path / "runs").read_text().count("\n")) == (0, 4)  # Two are for listing.


def test_a_providers_error_is_not_a_failing_test_and_an_exception_shows_no_secret(shop, provider):
    provider.answer = lambda call: http_error(400, "no such thing") if call.prompt == "é" else call.prompt
    shop.edit("test_shop.py", "def test_no_model(): pass", "def test_no_model(): ask('x'); {}[os.environ['HOOK']]")

    result = shop.run(env={"HOOK": "open sesame"})

    assert list(result.statuses.values()) == ["passed", "passed", "error", "failed"]
    assert ("KeyError (at `test_shop.py:" in result.stdout, "open sesame" in result.stdout) == (True, False)


def results(cases):
    return f"open(sys.argv[1], 'w').write('<testsuite>{cases}</testsuite>')"


ONE_CALL = "try: live = ask('x')\nexcept OSError: live = False\n"
ONE_TEST = results('<testcase name="a"/>')


@pytest.mark.parametrize(
    ("source", "code", "said"),
    [
        ("", 2, "no readable JUnit file"),
        ("open(sys.argv[1], 'w').write('<testsuite')", 2, "no readable JUnit file"),
        (results(""), 2, "found no test"),
        (results('<testcase name="a"><skipped/></testcase>'), 2, "skipped every test"),
        (ONE_TEST, 3, "no call through the gateway"),
        (f"{ONE_CALL}if not live: {ONE_TEST}", 3, "no readable JUnit file"),
        (f"{ONE_CALL}{ONE_TEST}; sys.exit(1)", 3, "though no test failed"),
        (f"{ONE_CALL}{ONE_TEST}\nif live: " + results('<testcase name="b"><error/></testcase>'), 3, "failed at `b`"),
    ],
)
def test_no_tests_or_no_results_is_never_green(shop, source, code, said):
    use_runner(shop, source)

    result = shop.run()

    assert (result.code, said in " ".join(result.output.split())) == (code, True), result.output


def test_promptfoos_reason_is_shown(shop):
    failure = '<failure message="Assertion failed">Reason: no window</failure>'
    use_runner(shop, ONE_CALL + results(f'<testcase name="a">{failure}</testcase>'))

    assert "Reason: no window" in shop.promptci("run").stdout


def test_a_file_that_pytest_cannot_import_is_not_taken_for_removed_tests(shop):
    shop.write("test_more.py", "import not_installed")

    result = shop.run()

    assert (result.code, "not_installed" in result.stderr) == (2, True)
