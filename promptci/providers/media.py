"""The tokens of an image, from its width and height, and of a PDF, from its pages. A file's size is no guide."""

import base64
import io
import math
import re
from functools import lru_cache

from promptci.core.request import Model

_DEAREST_ON_CLAUDE = 4_800
_DEAREST_ANYWHERE = 50_000
_FRAME = 64
"""Covers the tokens that a server puts around an image."""
_PAGE_TOKENS = 4_000
_PAGE = re.compile(rb"/Type\s*/Page\b")
_OPENAI = re.compile(r"(openai/)?(gpt-\d|o\d)")


def image_bound(model: Model, data: str) -> int:
    """`data` is base64, or a data URL. With an unknown size or an unknown maker, it is the dearest image there is."""
    name, (width, height) = model.listed_name, _size(data)

    def squares(side: int) -> int:
        return math.ceil(width / side) * math.ceil(height / side)

    is_claude = "claude-" in name
    dearest = _DEAREST_ON_CLAUDE if is_claude else _DEAREST_ANYWHERE
    if min(width, height) < 1 or not (is_claude or _OPENAI.match(name)):
        return dearest
    if is_claude:
        tokens = squares(28) * 1.1
    elif "gpt-4o-mini" in name:
        tokens = 2_833 + 5_667 * squares(512)
    else:
        # OpenAI's older models count tiles. The newer count patches, each at up to 2.46 tokens.
        tokens = max(85 + 170 * squares(512), 2.5 * squares(32))
    return min(math.ceil(tokens) + _FRAME, dearest)


@lru_cache(maxsize=32)
def pdf_guess(data: str) -> int:
    """Not a bound: a PDF may hide its pages, and hold any amount of text. It is for estimates only."""
    content = _decoded(data)
    return _PAGE_TOKENS * (len(_PAGE.findall(content)) or len(content) // 50_000 + 1)


@lru_cache(maxsize=32)
def _size(data: str) -> tuple[int, int]:
    """-1 by -1 if it cannot be read. Cached, since many cases may send one image."""
    import imagesize

    width, height = imagesize.get(io.BytesIO(_decoded(data)))
    return width, height


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data.rpartition(",")[2])
    except ValueError:
        return b""
