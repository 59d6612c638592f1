import itertools
import shutil

import pytest

from tests.fakes.provider import Reply
from tests.repo import PROJECT

GOLDEN = "snapshots/a/hello.txt"


def write_suite(repo, check="snapshot", **settings):
    suite = {"models": ["ollama/small"], "prompt": "Hi", "assert": [check], "tests": [{"name": "hello"}]}
    repo.write("a.promptci.yaml", suite | settings)


def answer(repo, provider, text, *flags):
    provider.answer = lambda call: text
    return repo.run("--no-cache", *flags)


def finding(result):
    return result.cases["hello"]["head"]["answers"][0]["checks"][-1]


def snapshots(repo):
    return {path.name: path.read_text() for path in repo.root.glob("snapshots/a/*")}


def test_only_the_flag_writes_a_snapshot_and_a_change_shows_a_diff(repo, provider):
    write_suite(repo)

    missing = answer(repo, provider, "one\ntwo")
    assert (missing.code, snapshots(repo)) == (1, {})
    assert "--update-snapshots" in finding(missing)["found"]

    assert answer(repo, provider, "one\ntwo", "--update-snapshots").code == 0
    assert answer(repo, provider, "one\ntwo").code == 0

    changed = answer(repo, provider, "one\nTwo")
    assert (changed.code, repo.read(GOLDEN)) == (1, "one\ntwo\n")
    assert finding(changed)["excerpt"].endswith(" one\n-two\n+Two")


def test_a_change_at_the_end_of_a_long_line_is_in_the_diff(repo, provider):
    write_suite(repo)
    repo.write(GOLDEN, "word " * 700 + "before")

    excerpt = finding(answer(repo, provider, "word " * 700 + "after"))["excerpt"]

    assert ("before" in excerpt, "after" in excerpt, len(excerpt) < 500) == (True, True, True)


def test_an_editor_may_save_a_snapshot_its_own_way(repo, provider):
    write_suite(repo)
    repo.write(GOLDEN, "\ufeffcafe\u0301\r\n  two\r\n\r\n".encode())

    assert answer(repo, provider, "café  \n  two").code == 0
    assert answer(repo, provider, "café\ntwo").code == 1


@pytest.mark.parametrize(
    ("text", "code"),
    [('{"b": [1.0], "a": "é"}', 0), ('{"a": "é", "b": [true]}', 1), ('{"a": "é"}', 1), ("not JSON", 1)],
)
def test_json_is_compared_by_value(repo, provider, text, code):
    write_suite(repo, {"type": "snapshot", "format": "json"})
    shutil.copytree(PROJECT / "tests/formats/snapshots-1", repo.root / "snapshots/a")

    assert answer(repo, provider, text).code == code


def test_this_release_writes_its_sample_files(repo, provider):
    write_suite(repo, **{"assert": ["snapshot", {"type": "snapshot", "format": "json"}]})

    answer(repo, provider, '{"b": [1], "a": "é"}', "--update-snapshots")

    assert snapshots(repo) == {path.name: path.read_text() for path in PROJECT.glob("tests/formats/snapshots-1/*")}


def test_a_threshold_allows_small_differences(repo, provider):
    write_suite(repo, {"snapshot": "golden.txt", "threshold": 0.8})
    repo.write("golden.txt", "a b c d e")

    near, far = answer(repo, provider, "a b c d x"), answer(repo, provider, "a b c y x")

    assert (near.code, finding(near)["score"], far.code, finding(far)["score"]) == (0, 0.8, 1, 0.6)


@pytest.mark.parametrize("reply", ["", Reply("[1]", finish="length"), "Sure: [1]"])
def test_an_unusable_answer_never_replaces_a_snapshot(repo, provider, reply):
    write_suite(repo, {"snapshot": "golden.json", "format": "json"})
    repo.write("golden.json", "[2]")

    assert (answer(repo, provider, reply, "--update-snapshots").code, repo.read("golden.json")) == (1, "[2]")


def test_each_model_keeps_its_own_snapshot_and_a_new_model_meets_the_first(repo, provider):
    write_suite(repo, models=["ollama/small", "ollama/large"])
    provider.answer = lambda call: call.model

    assert (repo.run("--update-snapshots").code, repo.run().code) == (0, 0)
    assert snapshots(repo) == {"hello.txt": "small\n", "hello@ollama_large.txt": "large\n"}
    assert finding(repo.run("--model", "ollama/next"))["excerpt"].endswith("-small\n+next")


def test_of_several_samples_the_commonest_is_kept(repo, provider):
    write_suite(repo, samples=3, min_pass=2)
    texts = iter(["odd", "usual", "usual"])
    provider.answer = lambda call: next(texts)

    result = repo.run("--update-snapshots", "--no-cache")

    assert (result.code, repo.read(GOLDEN), len(provider.calls)) == (0, "usual\n", 3)


def test_tests_that_share_a_file_cannot_each_overwrite_it(repo, provider):
    write_suite(repo, {"snapshot": "golden.txt"}, tests=[{"prompt": "one"}, {"prompt": "two"}])

    assert sorted(repo.run("--update-snapshots").statuses.values()) == ["failed", "passed"]


def test_any_test_name_gets_a_file_of_its_own(repo, provider):
    names = ["a b", "a/b", "A_b", "a_b", "../..", "日本", "中国", "x" * 400]
    write_suite(repo, tests=[{"name": name, "prompt": name} for name in names])

    assert (repo.run("--update-snapshots").code, repo.run().code) == (0, 0)
    assert len({name.lower() for name in snapshots(repo)}) == len(names)


@pytest.mark.parametrize("path", ["../out.txt", "link/out.txt", ".git/out.txt", "ignored/out.txt"])
def test_a_file_that_could_not_be_committed_is_refused_before_any_call(repo, provider, path):
    write_suite(repo, {"snapshot": path})
    repo.write(".gitignore", "ignored/")
    (repo.root / "link").symlink_to(repo.root.parent)

    assert (repo.run("--update-snapshots").code, provider.calls) == (2, [])
    assert not (repo.root / path).exists()


def test_each_side_of_a_comparison_has_its_own_snapshot(repo, provider):
    write_suite(repo)
    repo.run("--update-snapshots")
    repo.commit()
    write_suite(repo, prompt="Hello")

    assert (repo.compare().code, repo.compare().changes, repo.read(GOLDEN)) == (1, {"hello": "regressed"}, "Hi\n")
    repo.run("--update-snapshots")
    assert repo.compare().code == 0


def test_editing_only_the_snapshot_runs_its_case(repo, provider):
    write_suite(repo)
    repo.write(GOLDEN, "Hi")
    repo.commit()
    repo.write(GOLDEN, "Bye")

    assert repo.compare().changes == {"hello": "regressed"}


def test_a_model_that_never_repeats_itself_does_not_block_a_change(repo, provider):
    numbers = itertools.count()
    provider.answer = lambda call: f"answer {next(numbers)}"
    write_suite(repo)
    repo.run("--update-snapshots")
    repo.commit()
    write_suite(repo, prompt="Hello")

    assert repo.compare().code == 0
