import gc
import os
import re
import signal

import pytest
from hypothesis import HealthCheck, settings

from promptci.providers.hosts import HOSTS
from tests.fakes.provider import FakeProvider
from tests.repo import Repo

pytest_plugins = ["tests.fakes.github_fixtures"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# With both SDKs loaded, a full collection stalls the fakes for long enough to trip a short timeout.
gc.set_threshold(20_000, 20, 10_000)

# A shell's background job ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

_OUTSIDE = ("ANTHROPIC_", "OPENAI_", "AZURE_", "AWS_", "GOOGLE_", "GITHUB_", "INPUT_", "RUNNER_", "GIT_", "NO_COLOR")


@pytest.fixture(autouse=True)
def _isolated(request, monkeypatch):
    """No test sees the developer's git settings, and only those marked `hosted` have keys or reach a service."""
    hosted = ("ANTHROPIC_", "OPENAI_") if request.node.get_closest_marker("hosted") else ()
    for name in list(os.environ):
        if (name.startswith(_OUTSIDE) or name == "CI") and not name.startswith(hosted):
            monkeypatch.delenv(name)
    names = ["GITHUB_API_URL"] if hosted else ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GITHUB_API_URL"]
    for name in names if request.node.get_closest_marker("live") else [*names, "OLLAMA_HOST"]:
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    for name in map(str.upper, HOSTS):
        monkeypatch.setenv(f"{name}_BASE_URL", "http://127.0.0.1:9")
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", os.devnull)  # A profile there would count as a key.
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")


@pytest.fixture
def provider(_isolated, monkeypatch):
    """All three built-in providers point at this fake."""
    with FakeProvider() as fake:
        for name, value in fake.environ.items():
            monkeypatch.setenv(name, value)
        yield fake


@pytest.fixture
def own_address(monkeypatch):
    """The fake counts as the provider's own server, not as a proxy in front of it. For runs in this process."""
    monkeypatch.setattr("promptci.providers.endpoints._PROVIDERS_OWN", re.compile("http://127.0.0.1"))


@pytest.fixture
def live(_isolated, monkeypatch):
    """All three built-in providers point at the real server that OLLAMA_HOST names."""
    host = os.environ.get("OLLAMA_HOST") or pytest.fail("set OLLAMA_HOST to a running Ollama server")
    url = host if "://" in host else f"http://{host}"
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "local")
    monkeypatch.setenv("OPENAI_API_KEY", "local")
    return url


@pytest.fixture
def repo(_isolated, tmp_path):
    return Repo(tmp_path / "repo")
