"""The keys that a suite may have."""

from typing import Any

from pydantic import Field, PositiveInt

from promptci.values import JsonObject, Strict, Text

DEFAULT_MAX_TOKENS = 1024


class Settings(Strict):
    """What a suite sets for all its tests, and a test may override."""

    description: Text | None = None
    prompt: Text | None = None
    prompt_file: Text | None = None
    system: Text | None = None
    system_file: Text | None = None
    model: Text | None = None
    models: list[Text] | None = Field(None, min_length=1)
    judge: Text | None = None
    max_tokens: PositiveInt | None = None
    temperature: float | None = None
    params: JsonObject | None = None
    samples: PositiveInt | None = Field(None, le=100)
    min_pass: PositiveInt | None = None
    allow_truncated: bool | None = None
    vars: dict[str, Any] | None = None
    checks: list[Any] | None = Field(None, alias="assert")


class TestEntry(Settings):
    name: Text | None = None
    known_failure: Text | None = Field(None, min_length=1)


class SuiteFile(Settings):
    tests: list[Any] | None = None
