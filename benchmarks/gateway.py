"""What the metering gateway adds to a model call: `python -m benchmarks.gateway`.

One client times the same calls straight to a server that answers at once, and as a `command` under
`promptci run` with a cold cache. The difference is everything that promptci does for a call: the
gateway, the bound, the budget, the SDK and the cache.
"""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_MS = 5.0
WARM_UP = 20
PROMPT = "A sentence of a prompt, forty bytes long. " * 50
TURNS = [{"role": "user", "content": PROMPT}]
CALLS = {
    "Messages": ("/v1/messages", {"model": "claude-haiku-5-5", "max_tokens": 300, "messages": TURNS}),
    "Responses": ("/v1/responses", {"model": "gpt-6-luna", "max_output_tokens": 300, "input": TURNS}),
    "Chat Completions": ("/v1/chat/completions", {"model": "gpt-6-luna", "max_tokens": 300, "messages": TURNS}),
    "Embeddings": ("/v1/embeddings", {"model": "text-embedding-3-small", "input": PROMPT}),
}


def time_calls(url: str, path: str, body: dict[str, object], count: int) -> list[float]:
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    milliseconds = []
    for _ in range(WARM_UP + count):
        started = time.perf_counter()
        connection.request("POST", path, json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        content = reply.read()
        milliseconds.append((time.perf_counter() - started) * 1000)
        assert reply.status == 200, content
    return milliseconds[WARM_UP:]


def client() -> None:
    """The program under test. It prints its timings as its answer."""
    given = json.load(sys.stdin)
    timings = {}
    for name, (path, body) in CALLS.items():
        direct = time_calls(given["server"], path, body, given["count"])
        for stream in (False,) if name == "Embeddings" else (False, True):
            metered = time_calls(os.environ["ANTHROPIC_BASE_URL"], path, body | {"stream": stream}, given["count"])
            timings[name + (", streamed" if stream else "")] = direct, metered
    print(json.dumps(timings))


def measure(count: int) -> dict[str, list[list[float]]]:
    from tests.fakes.provider import FakeProvider

    with FakeProvider() as provider, tempfile.TemporaryDirectory() as folder:
        provider.answer = lambda call: "An answer of twenty. " * 20
        test = {"vars": {"server": provider.url, "count": count}, "assert": [{"min_length": 1}]}
        suite = {"command": [sys.executable, str(Path(__file__).resolve()), "--client"], "tests": [test]}
        Path(folder, "gateway.promptci.yaml").write_text(json.dumps(suite))
        run = [sys.executable, "-m", "promptci", "run", "--json", "--budget-tokens", "1000000000"]
        done = subprocess.run(run, cwd=folder, env=os.environ | provider.environ, stdout=subprocess.PIPE, check=True)
    record = json.loads(done.stdout)
    timings = json.loads(record["cases"][0]["head"]["answers"][0]["sample"]["text"])
    assert record["spend"]["calls"] == len(timings) * (WARM_UP + count), "a call was served from the cache"
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=300, help="timed calls for each row")
    parser.add_argument("--client", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.client:
        client()
        return
    print("| Call | Direct, median ms | Added, median ms | Added, 95th percentile ms |\n|---|---|---|---|")
    worst = 0.0
    for name, (direct, metered) in measure(options.calls).items():
        plain = statistics.median(direct)
        added, slow = statistics.median(metered) - plain, statistics.quantiles(metered, n=20)[-1] - plain
        worst = max(worst, added)
        print(f"| {name} | {plain:.2f} | {added:.2f} | {slow:.2f} |")
    if worst > TARGET_MS:
        sys.exit(f"The gateway adds {worst:.2f} ms to a call, more than the target of {TARGET_MS:g} ms.")


if __name__ == "__main__":
    main()
