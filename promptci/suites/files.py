"""Opens the files that one suite uses, and keeps their digests so that a change to any of them is noticed."""

import base64
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from promptci.core.request import Image
from promptci.support.digest import digest_bytes
from promptci.support.json_reader import read_json
from promptci.support.limits import MAX_IMAGE_BYTES
from promptci.support.problems import Invalid
from promptci.support.strings import encodable
from promptci.support.tree import Tree, beside, decode_as_saved
from promptci.support.yaml_reader import Document
from promptci.workspace.worker import Function
from promptci.workspace.workspace import Workspace

_IMAGE_TYPE = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)|(?P<pdf>%PDF-)", re.DOTALL
)


class Inputs:
    """The files and globs that a suite was read from. A tree in which they are the same gives the same suite."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self.globs: dict[str, list[str]] = {}

    def same_in(self, tree: Tree) -> bool:
        try:
            same_files = all(digest_bytes(tree.read(path)) == known for path, known in self.digests.items())
        except Invalid:
            return False
        return same_files and all(tree.glob(pattern) == found for pattern, found in self.globs.items())


class Files:
    """Methods take repo paths. `beside` makes one from a path that the suite wrote."""

    def __init__(self, workspace: Workspace, suite: str, notice: Callable[[str], None]) -> None:
        self._workspace, self._tree = workspace, workspace.tree
        self.ran_code = False
        self.notice = notice
        self.suite = suite
        self.inputs = Inputs()
        self.text: Callable[[str], str] = cache(self.read_text)
        self.image: Callable[[str], Image] = cache(self._image)

    def beside(self, written: str) -> str:
        if not written.strip():
            raise Invalid("a path is empty", "name a file, relative to the suite")
        if written.startswith(("http://", "https://")):
            raise Invalid(f"`{written}` is a URL, and a suite reads only the repository's files", "commit a copy")
        return beside(self.suite, written.strip())

    def read_text(self, path: str) -> str:
        """Like `text`, but the result is not kept in memory: for a large file that is needed once."""
        text, encoding = decode_as_saved(path, self.read_bytes(path))
        if encoding != "UTF-8":
            self.notice(f"{path} is not UTF-8, and was read as {encoding}.")
        return text

    def template(self, path: str) -> str:
        """The text without its final line breaks, which editors add and drop on their own."""
        return self.text(path).rstrip("\n")

    def data(self, path: str) -> Any:
        """The content of a JSON or YAML file."""
        text = self.text(path)
        return read_json(text, f"`{path}`") if path.lower().endswith(".json") else Document(path, text).data

    def function(self, reference: str) -> Function:
        """`file.py:name`, relative to the suite, for a reader that has to call it."""
        self.ran_code = True
        return self._workspace.function(self.suite, reference)

    def matching(self, pattern: str) -> list[str]:
        if "*" not in pattern and "?" not in pattern:
            return [pattern]
        found = self.inputs.globs[pattern] = self._tree.glob(pattern)
        if not found:
            raise Invalid(
                f"no file matches `{pattern}`", "paths are relative to the suite, and ignored files are left out"
            )
        return found

    def _image(self, path: str) -> Image:
        """A stored turn gives a `data:` URL in place of a path."""
        if path.startswith("data:"):
            try:
                path, content = "data:…", base64.b64decode(path.partition(",")[2])
            except ValueError:
                raise Invalid("an image's `data:` URL is not valid base64", "encode it again") from None
        else:
            content = self.read_bytes(path)
        if (kind := _IMAGE_TYPE.match(content)) is None:
            raise Invalid(f"`{path}` is not a PNG, JPEG, GIF or WebP image, or a PDF", "convert it to one of those")
        if len(content) > MAX_IMAGE_BYTES:
            raise Invalid(f"the image `{path}` is larger than {MAX_IMAGE_BYTES >> 20} MiB", "scale it down")
        media_type = "application/pdf" if kind["pdf"] else f"image/{kind.lastgroup}"
        return Image(media_type, base64.b64encode(content).decode())

    def read_bytes(self, path: str) -> bytes:
        if (shown := encodable(path)) != path:  # No report could name it.
            raise Invalid(f"the name of `{shown}` is not UTF-8", "rename the file")
        content = self._tree.read(path)
        self.inputs.digests[path] = digest_bytes(content)
        return content
