"""`--record` writes a run's answers as JSON Lines, and `--replay` answers from that file with no key or network."""

from pathlib import Path

import msgspec

from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.support.formats import Damaged, read_lines, replace_file, require_replaceable
from promptci.support.problems import Invalid, Place, Problem, UsageError

RECORDING_VERSION = 1


class Line(msgspec.Struct):
    version: int
    model: str
    request: str
    """The request's digest. It leaves out a built-in provider's URL, so a recording replays on any machine."""
    index: int
    sample: Sample


class Replay:
    def __init__(self, path: Path) -> None:
        self._samples: dict[tuple[str, int], Sample] = {}
        for number, line in read_lines(path, Line, RECORDING_VERSION):
            if isinstance(line, Damaged):
                hint = "a recording is UTF-8 JSON Lines, as `--record` writes it"
                raise UsageError(Problem(f"this is not a recorded answer: {line}", hint, Place(str(path), number)))
            self._samples[line.request, line.index] = line.sample

    def get(self, request: Request, index: int) -> Sample | None:
        return self._samples.get((request.digest, index))


class Recorder:
    """Replaces the file when the run ends, in a fixed order so that it diffs well."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[tuple[str, int], Line] = {}

    def open(self) -> None:
        """Refuse, before anything is paid for, a file that cannot or must not be replaced."""
        try:
            if self._path.is_file():
                list(read_lines(self._path, Line, RECORDING_VERSION))  # Raises for a newer format.
            elif self._path.exists():
                raise Invalid(f"the recording {self._path} is not a plain file", "choose another path")
            require_replaceable(self._path)
        except OSError as error:
            message = f"the recording {self._path} cannot be written: {error.strerror}"
            raise Invalid(message, "choose another path") from None

    def add(self, request: Request, index: int, sample: Sample) -> None:
        self._lines[request.digest, index] = Line(RECORDING_VERSION, request.model.id, request.digest, index, sample)

    def close(self) -> None:
        """A run that got no answer leaves an earlier recording as it is."""
        if self._lines or not self._path.exists():
            lines = [self._lines[key] for key in sorted(self._lines)]
            replace_file(self._path, msgspec.json.Encoder().encode_lines(lines))
