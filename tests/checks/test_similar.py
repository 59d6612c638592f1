from tests.checks.table import assert_graded, assert_refused, write_suite
from tests.fakes.provider import Reply, http_error

VECTORS = {"same": [[3, 4], [6, 8]], "near": [[1, 0], [3, 4]], "zero": [[1, 0], [0, 0]], "one": [[1, 0]]}


def embed(call):
    return Reply(vectors=VECTORS[call.prompt]) if call.prompt in VECTORS else http_error(400, "too long")


def test_similar_compares_the_cosine_with_its_threshold(repo, provider):
    rows = [
        ("similar: x", "same", "passed"),
        ("similar: x", "near", "failed", "at least 0.8 to `x`", "it is 0.6"),
        ("{similar: x, threshold: 0.6, model: ollama/embed}", "near", "passed"),
        ("not_similar: x", "near", "passed"),
        ("not_similar: x", "", "failed", "empty"),
        ("not_similar: x", "zero", "error"),
        ("not_similar: x", "one", "error"),
        ("not_similar: x", "rejected", "error", "too long"),
    ]
    assert_graded(repo, provider, rows, helper=embed)


def test_embeddings_are_paid_for_once(repo, provider):
    write_suite(repo, ["similar: Q0"])

    cold, warm = repo.run(), repo.run()

    assert [call.api for call in provider.calls] == ["messages", "embeddings"]
    assert (cold.code, cold.record["spend"]["tokens"]) == (0, provider.billed_tokens)
    assert (warm.code, warm.record["spend"]["tokens"]) == (0, 0)


def test_a_model_without_embeddings_is_refused(repo, provider):
    rows = [
        ("{similar: x, model: claude-haiku-5-5}", "no embeddings"),
        ("{similar: x, model: mystery}", "mystery"),
        ("{similar: x, threshold: 80}", "less than or equal to 1"),
    ]
    assert_refused(repo, provider, rows)
