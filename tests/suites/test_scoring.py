import pytest

SUITE = """
    model: claude-haiku-5-5
    prompt: "{{ text }}"
    tests_file: rows.csv
    assert:
      - label: "{{ label }}"
      - {llm_judge: Is it polite, name: tone, scale: [1, 5]}
      - {python: scorers.py:quality, scores: [fluency]}
    """


@pytest.mark.parametrize(
    ("keys", "line", "text"),
    [
        ("gate: metric", 8, "'cases', 'metrics' or 'none'"),
        ("group_by: lable", 8, "did you mean `label`?"),
        ("group_by:\n- label\n- team", 10, "`team`"),
        ("gate: metrics\nmetrics:\n  tones: {min: 3}", 10, "did you mean `tone`?"),
        ("gate: metrics\nmetrics:\n  quality.cover: {min: 0.5}", 10, "`scores`"),
        ("gate: metrics\nmetrics:\n  tone:\n    min: 0.8", 11, "runs from 1 to 5"),
        ("gate: metrics\nmetrics:\n  accuracy: {min: 80}", 10, "0.8 for 80%"),
        ("gate: metrics\nmetrics:\n  pass_rate: {max_drop: 5}", 10, "cannot drop by 5"),
        ("gate: metrics\nmetrics:\n  pass_rate: {maxdrop: 0.1}", 10, "did you mean `max_drop`?"),
        ("metrics:\n  pass_rate: {min: 0.8}", 9, "add `gate: metrics`"),
    ],
)
def test_a_bad_gate_column_or_limit_is_refused_with_its_line(repo, provider, keys, line, text):
    write(repo, keys)

    result = repo.run()

    assert (result.code, provider.calls) == (2, [])
    assert f"a.promptci.yaml:{line}:" in result.stderr
    assert text in result.stderr


def test_every_kind_of_metric_can_have_a_limit(repo):
    limits = ", ".join(
        f"{name}: {{min: 1}}" for name in ("pass_rate", "accuracy", "tone", "quality", "quality.fluency")
    )
    write(repo, f"gate: metrics\ngroup_by: label\nmetrics: {{{limits}}}")

    assert repo.promptci("check").code == 0


def write(repo, keys):
    repo.write("rows.csv", "text,label\nhello,greeting\n")
    repo.write("scorers.py", "def quality(answer): return {'fluency': 1}")
    repo.write("a.promptci.yaml", SUITE)
    repo.write("a.promptci.yaml", repo.read("a.promptci.yaml") + keys)
