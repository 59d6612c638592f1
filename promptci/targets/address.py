"""Where a program finds its gateway. Calls queue there until it serves, so the two can start side by side."""

import secrets
import socket
from collections.abc import Mapping

from promptci.providers.protocols import PROTOCOLS

ACCESSES = tuple(dict.fromkeys(protocol.access for protocol in PROTOCOLS.values()))
BACKLOG = 1024


class Address:
    """Each run of a program has its own port and key."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=BACKLOG)
        key = f"sk-promptci-{secrets.token_hex(16)}"
        url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.environ = {"PROMPTCI_GATEWAY": url}
        """The variables that point a program's SDKs here."""
        self.keys = {key}
        """Those that a call may have."""
        for access in ACCESSES:
            if shared := environ.get(access.shared_key_variable, "").strip():
                self.keys.add(shared)
            elif access.shared_key_variable and not environ.get(access.key_variable):
                continue  # A program may choose its provider by the keys that are set.
            self.environ |= {access.key_variable: key} | dict.fromkeys(access.url_variables, url + access.url_suffix)

    def close(self) -> None:
        self.listener.close()
