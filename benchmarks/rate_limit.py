"""Time `promptci run` against a server that accepts 20 requests a second, as a ratio to the least possible.

Run it from the repo's root: `python -m benchmarks.rate_limit [CASES]`. It exits 1 if a ratio is above 1.25.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from tests.calls.suites import write_suite
from tests.fakes.provider import FakeProvider, http_error
from tests.repo import Repo

RATE = 20
TARGET = 1.25


def token_bucket(size):
    tokens, filled = size, time.monotonic()

    def accepts():
        nonlocal tokens, filled
        now = time.monotonic()
        tokens, filled = min(size, tokens + (now - filled) * RATE), now
        accepted = tokens >= 1
        tokens -= accepted
        return accepted

    return accepts


def sliding_window():
    times = []

    def accepts():
        accepted = len(times) < RATE or time.monotonic() - times[-RATE] >= 1
        if accepted:
            times.append(time.monotonic())
        return accepted

    return accepts


SERVERS = {
    "token bucket": (lambda: token_bucket(RATE), {}),
    "token bucket, Retry-After: 1": (lambda: token_bucket(RATE), {"Retry-After": "1"}),
    "token bucket of 2": (lambda: token_bucket(2), {}),
    "sliding window, Retry-After: 1": (sliding_window, {"Retry-After": "1"}),
}


def measure(cases, accepts, headers):
    """The seconds that the whole process took, and how many of its requests were refused."""
    with tempfile.TemporaryDirectory() as folder, FakeProvider() as provider:
        repo = Repo(Path(folder))
        write_suite(repo, cases)
        provider.answer = lambda call: call.prompt if accepts() else http_error(429, headers=headers)
        started = time.monotonic()
        output, errors = repo.spawn("run", "--json", env=provider.environ).communicate()
        seconds = time.monotonic() - started
        assert json.loads(output)["verdict"] == "pass", errors
        return seconds, len(provider.calls) - cases


def main(cases):
    least = (cases - RATE) / RATE  # The first second's requests can all go at once.
    worst = 0
    print(f"| Server | Seconds for {cases:,} cases | Ratio to {least:g} s | Refused requests |\n|---|---|---|---|")
    for name, (make_limit, headers) in SERVERS.items():
        seconds, refused = measure(cases, make_limit(), headers)
        worst = max(worst, seconds / least)
        print(f"| {name} | {seconds:.1f} | {seconds / least:.2f} | {refused:,} |", flush=True)
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
