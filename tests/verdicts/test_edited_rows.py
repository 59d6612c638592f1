"""A dataset's rows have no names, and still find their other side after an edit."""

import pytest

ROWS = [{"q": f"say {n}", "label": f"say {n}" if n % 5 else "never"} for n in range(10)]


def write(repo, rows, prompt="{{ q }}"):
    repo.write("rows.csv", "\n".join(map(",".join, [rows[0], *(row.values() for row in rows)])))
    suite = {"model": "ollama/m", "prompt": prompt, "tests_file": "rows.csv", "assert": [{"contains": "{{ label }}"}]}
    repo.write("s.promptci.yaml", suite)


def numbered(rows):
    return [{"id": str(n), **row} for n, row in enumerate(rows)]


def compare(repo, before, after, **keys):
    write(repo, before)
    repo.commit()
    write(repo, after, **keys)
    return repo.compare("--base", "HEAD")


def pairs_of(result):
    return sorted(case["change"] for case in result.cases.values() if case["change"] != "unchanged")


@pytest.mark.parametrize("flipped", [False, True])
def test_an_unused_column_that_comes_or_goes_costs_no_call(repo, provider, flipped):
    sides = [ROWS, [row | {"note": f"n{n}"} for n, row in enumerate(ROWS)]]
    result = compare(repo, *(sides[::-1] if flipped else sides))
    assert (result.code, pairs_of(result), provider.calls) == (0, [], [])


@pytest.mark.parametrize(
    ("before", "after"),
    [(ROWS, [row | {"note": "x"} for row in ROWS]), (numbered(ROWS), numbered(ROWS[::-1]))],
    ids=["a new column", "numbered again"],
)
def test_rows_pair_when_the_prompt_changes_too(repo, provider, before, after):
    result = compare(repo, before, after, prompt="Now {{ q }}")
    assert (result.code, len(result.cases)) == (0, 10)
    for case in result.cases.values():
        assert case["base"]["answers"][0]["sample"]["text"].endswith(case["vars"]["q"])


def test_a_corrected_label_is_one_changed_row(repo, provider):
    result = compare(repo, ROWS, [ROWS[0] | {"label": "say 0"}, *ROWS[1:]])
    assert (result.code, len(provider.calls), len(pairs_of(result))) == (0, 1, 1)
    assert not {"new", "removed"} & set(pairs_of(result))


def test_an_id_pairs_a_row_that_was_rewritten(repo, provider):
    rows = numbered(ROWS)
    result = compare(repo, rows, [rows[0], {"id": "1", "q": "other", "label": "never"}, *rows[2:]])
    assert len(pairs_of(result)) == 1
    assert not {"new", "removed"} & set(pairs_of(result))


def test_an_id_that_rows_share_pairs_nothing(repo, provider):
    rows = [row | {"id": "7"} for row in ROWS]
    result = compare(repo, rows, [*rows[:-1], {"q": "other", "label": "other", "id": "7"}])
    assert "removed" in pairs_of(result)
