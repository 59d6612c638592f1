import pytest

from promptci.calls import rate_limiter, send_rate


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(rate_limiter, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(rate_limiter, "_LONGEST_PAUSE", 0.01)
    monkeypatch.setattr(send_rate, "_SLOWEST_RATE", 1000)
    monkeypatch.setattr(send_rate, "_FIRST_RATE", 1000)
