from datetime import date, timedelta

import pytest

from promptci.providers.endpoints import built_in_endpoints, resolve_model
from promptci.providers.lifecycle import listed, retirement_notice
from tests.drift.shop import MODEL, suite


def model(model_id):
    return resolve_model(model_id, built_in_endpoints({}))


def models(repo, **options):
    return {row["model"]: row for row in repo.promptci("models", "--json", **options).record["models"]}


@pytest.mark.parametrize(
    ("model_id", "kind", "resolves_to"),
    [
        ("claude-haiku-4-5", "alias", "claude-haiku-4-5-20251001"),
        ("openai/gpt-5.5", "alias", "gpt-5.5-2026-04-23"),
        ("gpt-5.6", "alias", "gpt-5.6-sol"),
        ("gpt-5.2-chat-latest", "alias", None),
        ("claude-sonnet-4-6", "pinned", None),
        ("gpt-6-luna", "pinned", None),
        ("gpt-4o-2024-11-20", "pinned", None),
        ("claude-haiku-9", "unknown", None),
        ("ollama/llama3:latest", "unknown", None),
        ("ollama/gpt-4o", "unknown", None),
    ],
)
def test_a_missing_date_does_not_make_an_alias(model_id, kind, resolves_to):
    known = listed(model(model_id))

    assert (known.kind, known.resolves_to) == (kind, resolves_to)


@pytest.mark.parametrize(("days_before", "news"), [(61, None), (60, "retires on"), (-1, "was due to retire on")])
def test_notice_starts_60_days_ahead(days_before, news):
    mini = model("gpt-4o-mini")

    notice = retirement_notice(mini, listed(mini), date(2027, 1, 14) - timedelta(days_before))

    assert notice is None if news is None else f"{news} 2027-01-14" in notice


def test_a_retirement_is_one_notice_however_many_cases(shop):
    notices = shop.run("--model", "gpt-4o-mini").record["notices"]

    assert sum("2027-01-14" in notice for notice in notices) == 1


def test_require_pinned_names_the_place_and_the_id_to_write(shop, provider):
    shop.write("support.promptci.yaml", suite("claude-haiku-4-5"))

    result = shop.run("--require-pinned")

    assert (result.code, provider.calls) == (2, [])
    assert "support.promptci.yaml:1:8" in result.stderr
    assert "claude-haiku-4-5-20251001" in result.stderr


def test_require_pinned_allows_what_it_cannot_classify_and_an_alias_on_base(shop):
    shop.write("support.promptci.yaml", suite("claude-haiku-4-5"))
    shop.commit()
    shop.write("support.promptci.yaml", suite("claude-haiku-9"))

    assert shop.compare("--require-pinned").code == 0


def test_the_provider_is_asked_and_the_table_covers_for_it(shop, provider):
    judged = suite(None, models=["claude-next", MODEL, "gpt-6-luna", "ollama/small"], judge="gpt-4o-mini")
    judged["tests"][0]["assert"].append({"llm_judge": "It is polite."})
    del judged["model"]
    shop.write("support.promptci.yaml", judged)
    provider.models = {
        "claude-next": {"id": "claude-next-20990101", "lifecycle": "deprecated", "retires_at": "2099-03-01T00:00:00Z"},
        MODEL: {"id": MODEL, "lifecycle": "deprecated", "retires_at": "soon"},
        "gpt-6-luna": {"id": "gpt-6-luna", "shutdown_date": "2099-05-01"},
    }

    rows = models(shop)

    assert {name: (row["kind"], row["resolves_to"], row["retires"], row["source"]) for name, row in rows.items()} == {
        "claude-next": ("alias", "claude-next-20990101", "2099-03-01", "provider"),
        MODEL: ("pinned", None, None, "table"),
        "gpt-6-luna": ("pinned", None, "2099-05-01", "provider"),
        "gpt-4o-mini": ("alias", "gpt-4o-mini-2024-07-18", "2027-01-14", "table"),
        "ollama/small": ("unknown", None, None, "table"),
    }
    assert (rows["gpt-4o-mini"]["input_price"], rows["ollama/small"]["input_price"]) == (0.15, None)
    assert models(shop, env={"OPENAI_API_KEY": None})["gpt-6-luna"]["source"] == "table"
    assert ("0.15 / 0.6" in shop.promptci("models").stdout, provider.calls) == (True, [])


@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_pin_changes_the_ids_and_no_other_byte(shop, line_end, encoding):
    text = (
        "# Für 😀 gpt-5.5\n"
        'models: [ &main "gpt-5.5{0}" , anthropic/claude-haiku-4-5{1},gpt-6-luna]   # gpt-5.5\n'
        "prompt: Are you {{{{ model }}}}?\n"
        "tests:\n"
        "- vars: {{model: gpt-5.5}}\n"
        "  assert: [{{contains: gpt-5.5}}, {{llm_judge: Polite.}}]\n"
        "- model: *main\n"
        "  vars: {{model: other}}\n"
        "  assert: [{{type: llm_judge, value: Short., model: 'gpt-5.6{2}'}}]"
    ).replace("\n", line_end)
    shop.write("support.promptci.yaml", text.format("", "", "").encode(encoding))
    shop.write("promptci.yaml", "judge: gpt-5.4-mini\n")

    assert shop.promptci("models", "--pin").code == 0

    pinned = text.format("-2026-04-23", "-20251001", "-sol").encode(encoding)
    assert (shop.root / "support.promptci.yaml").read_bytes() == pinned
    assert shop.read("promptci.yaml") == "judge: gpt-5.4-mini-2026-03-17\n"
    assert shop.promptci("check", "--require-pinned").code == 0


def test_pin_names_what_it_leaves(shop):
    shop.write("support.promptci.yaml", suite("gpt-5.5", tests_file="more.jsonl"))
    shop.write("more.jsonl", '{"vars": {"ticket": "x"}, "model": "gpt-5.5", "assert": [{"contains": "x"}]}')
    shop.write("promptci.yaml", {"prices": {"gpt-5.5": {"input": 1, "output": 2}}})

    said = shop.promptci("models", "--pin").stdout

    assert "gpt-5.5 is still in use" in said
    assert "now needs the key gpt-5.5-2026-04-23" in said
