import pytest

from tests.targets.apps import assert_regressed, write_app
from tests.verdicts.shop import PATH, case, change_prompt, scripted

NAMES = [f"t{number}" for number in range(40)]


def run_shards(repo, *flags, numbers=(1, 2, 3, 4)):
    """The paths of their records."""
    paths = [repo.root.parent / f"shard-{number}.json" for number in numbers]
    for number, path in zip(numbers, paths, strict=True):
        path.write_text(repo.compare("--shard", f"{number}/4", "--no-cache", *flags).stdout, encoding="utf-8")
    return paths


def outline(record):
    cases = [(found["name"], found["change"] == "fixed", found.get("blocks")) for found in record["cases"]]
    return record["verdict"], record["broad_drop"] is None, record["prompt_changes"], record["budget"]["limit"], cases


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ({"t30": "no"}, {}, "pass"),
        ({}, {"t3": "no", "t4": ["no", "ok"]}, "fail"),
        pytest.param({}, {name: ["no", "ok"] for name in NAMES[:12]}, "fail", id="a drop that no shard can see alone"),
    ],
)
def test_four_shards_and_a_merge_are_one_run(repo, provider, base, head, verdict):
    change_prompt(repo, *map(case, NAMES))
    provider.answer = scripted(base, head)
    whole = repo.compare("--no-cache")
    provider.answer, before = scripted(base, head), provider.billed_tokens

    merged = repo.promptci("merge", "--json", *reversed(run_shards(repo)))

    assert (merged.code, outline(merged.record)) == (whole.code, outline(whole.record))
    assert (merged.record["verdict"], merged.record["spend"]["tokens"]) == (verdict, provider.billed_tokens - before)


def test_the_shards_together_keep_within_the_budget(repo, provider):
    change_prompt(repo, *map(case, NAMES), max_tokens=5)
    provider.answer = scripted(head=dict.fromkeys(NAMES, "no"))

    merged = repo.promptci("merge", "--json", *run_shards(repo, "--budget-tokens", 2400))

    assert 0 < merged.record["spend"]["tokens"] == provider.billed_tokens <= 2400
    assert "undecided" in merged.changes.values()


def test_a_missing_shard_is_incomplete(repo, provider):
    provider.answer = scripted()
    change_prompt(repo, *map(case, NAMES))

    merged = repo.promptci("merge", "--json", *run_shards(repo, numbers=(1, 2, 4)))

    assert (merged.code, "Shard 3/4" in merged.record["objections"][0]["message"]) == (3, True)


def test_records_that_do_not_belong_together_are_refused(repo, provider):
    provider.answer = scripted()
    change_prompt(repo, *map(case, NAMES))
    [first] = run_shards(repo, numbers=[1])
    [planned] = run_shards(repo, "--dry-run", numbers=[2])
    repo.edit(PATH, "head", "later")
    [later] = run_shards(repo, numbers=[3])

    for other, message in [(first, "given twice"), (planned, "not a shard's results"), (later, "different runs")]:
        result = repo.promptci("merge", first, other)
        assert (result.code, message in result.stderr) == (2, True)


def test_the_shards_of_a_program_merge_though_their_records_land_in_the_repo(repo, provider):
    write_app(repo, "print(ask('30 days'))")
    repo.commit()
    repo.edit("app.py", "30 days", "a while")
    for number in (1, 2):
        repo.write(f"shard-{number}.json", repo.compare("--shard", f"{number}/2").stdout.encode())

    assert_regressed(repo.promptci("merge", "--json", "shard-1.json", "shard-2.json"))


@pytest.mark.parametrize("flags", [["--scope", "all"], ["--base", "HEAD~"]])
def test_shards_of_another_scope_or_base_commit_are_refused(repo, provider, flags):
    provider.answer = scripted()
    change_prompt(repo, *map(case, NAMES))
    repo.git("commit", "--quiet", "--allow-empty", "--message", "The same suite")

    result = repo.promptci("merge", *run_shards(repo, numbers=[1]), *run_shards(repo, *flags, numbers=[2]))

    assert (result.code, "different runs" in result.stderr) == (2, True)
