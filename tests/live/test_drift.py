import json
import urllib.request

import pytest

pytestmark = pytest.mark.live

LARGE, SMALL = "smollm2:360m", "smollm2:135m"
NAME = "promptci-drift-test:360m"
"""The test's own name for the large model, so that the server's models are left as they were."""
SUITE = """
    model: ollama/{model}
    temperature: 0
    max_tokens: 12
    prompt: "{{{{ question }}}} Answer in one word."
    assert: [{{max_words: 2}}]
    tests:
      - name: capital
        vars: {{question: "What is the capital of France?"}}
        assert: [{{contains: Paris}}]
      - name: sentiment
        vars: {{question: "Is this review positive or negative? 'It broke in a day.'"}}
        assert: [{{contains: egative}}]
"""


@pytest.fixture
def serve_as_large(live):
    def send(method, path, **body):
        urllib.request.urlopen(urllib.request.Request(live + path, json.dumps(body).encode(), method=method)).close()

    yield lambda model: send("POST", "/api/copy", source=model, destination=NAME)
    send("DELETE", "/api/delete", model=NAME)


def test_a_smaller_model_behind_the_same_name_is_caught(repo, serve_as_large):
    repo.write("words.promptci.yaml", SUITE.format(model=NAME))
    serve_as_large(LARGE)
    assert repo.promptci("drift", "--update-baseline").code == 0
    assert repo.promptci("drift").code == 0

    serve_as_large(SMALL)
    result = repo.promptci("drift", "--json")

    assert (result.code, set(result.changes.values())) == (1, {"regressed"})
    assert any(seen.startswith("Answer length") for seen in result.record["observations"])


def test_a_smaller_candidate_is_turned_down(repo, live):
    repo.write("words.promptci.yaml", SUITE.format(model=LARGE))

    result = repo.promptci("drift", "--json", "-k", "sentiment", "--candidate", f"ollama/{SMALL}")

    assert (result.code, result.changes) == (1, {"sentiment": "regressed"})
