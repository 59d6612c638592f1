"""Where a program finds its gateway. Calls queue there until it serves, so the two can start side by side."""

import secrets
import socket

from promptci.providers.protocols import PROTOCOLS

ACCESSES = tuple(dict.fromkeys(protocol.access for protocol in PROTOCOLS.values()))
BACKLOG = 1024


class Address:
    """Each run of a program has its own port and key."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=BACKLOG)
        self.key = f"sk-promptci-{secrets.token_hex(16)}"
        url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.environ = {"PROMPTCI_GATEWAY": url}
        """The variables that point a program's SDKs here."""
        for access in ACCESSES:
            self.environ |= {access.key_variable: self.key} | dict.fromkeys(
                access.url_variables, url + access.url_suffix
            )

    def close(self) -> None:
        self.listener.close()
