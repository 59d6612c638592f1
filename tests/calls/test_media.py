import base64
import struct
import zlib

import pytest

from promptci.providers.endpoints import built_in_endpoints, resolve_model
from promptci.providers.media import image_bound
from tests.calls.suites import write_suite


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((1 + (width + 7) // 8) * height))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("model", "size", "billed", "at_most"),
    [
        # The billed figures follow the makers' own formulas.
        ("claude-haiku-5-5", (200, 200), 64, 150),
        ("claude-haiku-5-5", (1000, 1000), 1334, 1600),
        ("claude-haiku-5-5", (8000, 8000), 4784, 4800),
        ("gpt-4o", (1, 1), 255, 400),
        ("gpt-4o", (1024, 1024), 765, 3000),
        ("gpt-4o-mini", (1, 1), 8500, 8600),
        ("gpt-4o-mini", (768, 2048), 48_169, 50_000),
        ("gpt-4.1-nano", (1024, 1024), 2520, 3000),
        ("gpt-6-luna", (8000, 8000), 36_000, 50_000),
        ("ollama/llava", (1, 1), 50_000, 50_000),
    ],
)
def test_an_image_is_bounded_by_its_width_and_height(model, size, billed, at_most):
    data = base64.b64encode(png(*size)).decode()

    for written in (data, f"data:image/png;base64,{data}"):
        assert billed <= image_bound(resolve_model(model, built_in_endpoints({})), written) <= at_most


def test_ten_tiny_images_fit_in_a_small_budget(repo, provider):
    repo.write("dot.png", png(1, 1))
    write_suite(repo, 1, images=["dot.png"] * 10)

    assert repo.run("--budget-tokens", 10_000).statuses == {"c0": "passed"}
