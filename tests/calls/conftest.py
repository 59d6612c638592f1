import pytest

from promptci.calls import lane


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(lane, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(lane, "_LONGEST_PAUSE", 0.01)
    monkeypatch.setattr(lane, "_SLOWEST_RATE", 1000)
    monkeypatch.setattr(lane, "_FIRST_RATE", 1000)
