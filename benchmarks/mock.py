"""A model server that is too quick to be the limit. It answers Chat Completions, Responses, Messages and embeddings.

Under /slow a reply takes 500 ms and under /brisk 200 ms. Under /long it has 2,000 words, and under /code it is code.
`GET /count` gives the calls since the last one.
"""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

ANSWER = "Yes. Thanks for writing about order 1234. You can return it within 30 days."
DELAYS = {"slow": 0.5, "brisk": 0.2}


def _bodies(text: str) -> dict[str, dict]:
    usage = {"input_tokens": 20, "output_tokens": 18}
    chat_usage = {"prompt_tokens": 20, "completion_tokens": 18, "total_tokens": 38}
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    message = {"type": "message", "id": "msg_1", "role": "assistant"}
    output = message | {"status": "completed", "content": [{"type": "output_text", "text": text, "annotations": []}]}
    vectors = [{"index": index, "embedding": [0.0123456789] * 1536} for index in range(2)]
    return {
        "completions": {"id": "1", "object": "chat.completion", "created": 0, "choices": [choice], "usage": chat_usage},
        "responses": {"id": "1", "object": "response", "status": "completed", "output": [output], "usage": usage},
        "messages": message | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage},
        "embeddings": {"data": vectors, "usage": {"prompt_tokens": 20}},
    }


def _http(body: object) -> bytes:
    data = json.dumps(body).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(data), data)


TEXTS = {"": ANSWER, "long": " ".join([ANSWER] * 143), "code": "def add(a, b):\n    return a + b", "judge": "YES"}
REPLIES = {
    (kind, route): _http(body | {"model": "mock"})
    for kind, text in TEXTS.items()
    for route, body in _bodies(text).items()
}


class Connection(asyncio.Protocol):
    calls = 0

    def connection_made(self, transport) -> None:
        self.transport, self.received = transport, bytearray()

    def data_received(self, data: bytes) -> None:
        self.received += data
        while (end := self.received.find(b"\r\n\r\n")) >= 0:
            head = self.received[:end].decode().lower()
            size = end + 4 + int(head.partition("content-length:")[2].partition("\r")[0] or 0)
            if len(self.received) < size:
                return
            judging = b'"mock-judge"' in self.received[end:size]
            del self.received[:size]
            self.reply(head.split(" ", 2)[1].partition("?")[0].split("/"), judging)

    def reply(self, path: list[str], judging: bool) -> None:
        if path[-1] == "count":
            self.transport.write(_http(Connection.calls))
            Connection.calls = 0
            return
        if "models" in path or path[-1].endswith("_tokens"):
            self.transport.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            return
        Connection.calls += 1
        reply = REPLIES["judge" if judging else path[1] if path[1] in TEXTS else "", path[-1]]
        if path[1] in DELAYS:
            asyncio.get_running_loop().call_later(DELAYS[path[1]], self.transport.write, reply)
        else:
            self.transport.write(reply)


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextmanager
def running() -> Iterator[str]:
    """The address of a mock in a process of its own."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def calls_since_last(url: str) -> int:
    with build_opener(ProxyHandler({})).open(f"{url}/count") as reply:
        return json.load(reply)


if __name__ == "__main__":
    asyncio.run(serve())
