"""Wait for a state, never for a length of time: a slow machine only takes longer."""

import asyncio
import time


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


async def never(call):
    await asyncio.Event().wait()
