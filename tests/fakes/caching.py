"""A model server with a prompt cache, billed as Anthropic's and OpenAI's guides to prompt caching describe.

An entry can be read only once the answer that wrote it has begun. Every request reaches the same cache, which OpenAI
does not promise.
"""

import asyncio
import json
import re
from collections import Counter

from aiohttp import web

from tests.fakes.provider import BODIES, FakeProvider, Reply, http_error

SHORTEST = 1024
RATES = {
    # Dollars for a million tokens: plain input, output, a read, a write.
    "claude-sonnet-4-6": (3, 15, 0.30, 3.75),
    "gpt-6.1-sol": (2, 10, 0.10, 2.50),
    "gpt-6.2-sol": (2, 10, 0.10, 2.50),
    "gpt-5.4": (2.5, 15, 0.25, 2.5),
}
MARKS = ("cache_control", "prompt_cache_breakpoint")


def blocks_of(body):
    """(role, text, whether it is marked) for each block, in the order that the model reads them."""
    turns = body.get("messages") or body.get("input")
    turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else turns
    system = [{"role": "developer", "content": body[name]} for name in ("system", "instructions") if name in body]
    comes_last = "instructions" in body and re.match(r"gpt-6\.[2-9]", body["model"])
    tools = [{"role": "tools", "content": body["tools"]}] if "tools" in body else []
    found = []
    for turn in [*tools, *turns, *system] if comes_last else [*tools, *system, *turns]:
        content = turn.get("content") or json.dumps(turn)
        for block in [{"text": content}] if isinstance(content, str) else content:
            text = block.get("text") or json.dumps({name: block[name] for name in block if name not in MARKS})
            found.append((turn.get("role"), text, any(name in block for name in MARKS)))
    return found


class CachingProvider(FakeProvider):
    """`say` gives the answer's text. `tokens` and `usd` are the server's own account."""

    def __init__(self, delay=0.02):
        super().__init__()
        self.answer, self.say, self.delay = self._answer, lambda call: call.prompt[:40], delay
        self.count = lambda call: sum(len(text) // 4 for _, text, _ in blocks_of(call.body))
        self.entries, self.tokens, self.usd = set(), Counter(), 0.0

    async def _answer(self, call):
        blocks = blocks_of(call.body)
        if sum(marked for *_, marked in blocks) > 4:
            return http_error(400, "a request may have at most 4 breakpoints")
        looked_up, stored = self._places(call, blocks)
        total = self.count(call)
        read = max((size for size, key in looked_up if key in self.entries), default=0)
        written = max([size for size, _ in stored] + [read]) - read
        await asyncio.sleep(self.delay)
        self.entries.update(key for _, key in stored)
        text = self.say(call)
        counts = {"plain": total - read - written, "output": len(text) // 4 + 1, "read": read, "written": written}
        self.tokens.update(counts)
        self.usd += sum(count * rate for count, rate in zip(counts.values(), RATES[call.model], strict=True)) / 1e6
        body = BODIES[call.api](call, Reply(), text, "stop", total, counts["output"])
        if call.api == "messages":
            body["usage"].update(
                input_tokens=counts["plain"], cache_read_input_tokens=read, cache_creation_input_tokens=written
            )
        else:
            details = "prompt_tokens_details" if call.api == "chat" else "input_tokens_details"
            body["usage"][details] = {"cached_tokens": read, "cache_write_tokens": written}
        return web.json_response(body | {"model": call.model})

    def _places(self, call, blocks):
        """The prefixes that are looked up and those that are stored, each as (tokens, key)."""
        if call.model.startswith("gpt-5.4"):  # Older models cache at regular steps, unasked.
            text = "".join(text for _, text, _ in blocks)
            steps = [(size, hash((call.model, text[: size * 4]))) for size in range(SHORTEST, len(text) // 4, 128)]
            return steps, steps
        ends, size, key = [], 0, hash(call.model)
        for role, text, _ in blocks:
            size, key = size + len(text) // 4, hash((key, role, text))
            ends.append((size, key))
        marks = [index for index, (*_, marked) in enumerate(blocks) if marked]
        looks_back = call.api == "messages"
        if call.api == "messages":
            marks += [len(blocks) - 1] if "cache_control" in call.body else []
        elif call.body.get("prompt_cache_options", {}).get("mode") != "explicit":
            looks_back = True
            marks.append(max(index for index, (role, *_) in enumerate(blocks) if role == "user"))
        looked_up = [end for mark in marks for end in ends[max(mark - 20, 0) if looks_back else mark : mark + 1]]
        return looked_up, [ends[mark] for mark in marks if ends[mark][0] >= SHORTEST]
