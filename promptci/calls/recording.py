"""Answers as JSON Lines, for runs with no key."""

from pathlib import Path

import msgspec

from promptci.errors import Place, Problem, UsageError
from promptci.request import Request
from promptci.sample import Sample

RECORDING_VERSION = 1


class Line(msgspec.Struct):
    version: int
    model: str
    request: str
    index: int
    sample: Sample


class Replay:
    def __init__(self, path: Path) -> None:
        self._samples: dict[tuple[str, int], Sample] = {}
        for number, text in enumerate(path.read_bytes().splitlines(), 1):
            try:
                line = msgspec.json.decode(text, type=Line)
            except msgspec.DecodeError as error:
                problem = Problem(f"not a recorded answer: {error}", "record it again", Place(str(path), number))
                raise UsageError(problem) from None
            self._samples[line.request, line.index] = line.sample

    def get(self, request: Request, index: int) -> Sample | None:
        return self._samples.get((request.digest, index))


class Recorder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[tuple[str, int], Line] = {}

    def add(self, request: Request, index: int, sample: Sample) -> None:
        self._lines[request.digest, index] = Line(RECORDING_VERSION, request.model.id, request.digest, index, sample)

    def close(self) -> None:
        self._path.write_bytes(msgspec.json.Encoder().encode_lines([self._lines[key] for key in sorted(self._lines)]))
