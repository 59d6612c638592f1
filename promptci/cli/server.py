"""The HTTP application behind `promptci serve`."""

import ipaddress
import secrets
from collections.abc import Mapping
from typing import Annotated

import msgspec
from fastapi import Body, Depends, FastAPI, HTTPException, Request, Response
from pydantic import Field

from promptci.app.options import Options
from promptci.app.shared_budget import SharedBudgetRuns
from promptci.core.record import encode_record
from promptci.support.problems import UsageError
from promptci.support.values import Strict
from promptci.version import VERSION


class RunRequest(Strict):
    model: str | None = Field(None, min_length=1, max_length=200)
    """Use this model in every suite."""


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def make_app(options: Options, environ: Mapping[str, str], token: str | None) -> FastAPI:
    """Raises `UsageError` now if the suites could not be run later."""
    runs = SharedBudgetRuns(options, environ)

    def admit(request: Request) -> None:
        headers = request.headers
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise HTTPException(403, "requests from web pages are refused")
        if token is None:
            # A page can point its own host name at 127.0.0.1.
            if not is_loopback(request.url.hostname or ""):
                raise HTTPException(403, "address this server as localhost or 127.0.0.1")
        elif not secrets.compare_digest(headers.get("authorization", "").encode(), f"Bearer {token}".encode()):
            raise HTTPException(401, "send `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"})

    # FastAPI's own documentation pages load scripts from another site.
    app = FastAPI(title="promptci", version=VERSION, docs_url=None, redoc_url=None, dependencies=[Depends(admit)])

    @app.post("/run")
    async def run(asked: Annotated[RunRequest | None, Body()] = None) -> Response:
        """Run the repo's suites. The reply has `passed`, `total`, `verdict` and `record`."""
        try:
            record = await runs.run(asked.model if asked else None)
        except UsageError as error:
            raise HTTPException(400, list(map(str, error.problems))) from None
        reply = {
            "passed": sum(case.status == "passed" for case in record.cases),
            "total": len(record.cases),
            "verdict": record.verdict,
            "record": msgspec.Raw(encode_record(record)),
        }
        return Response(msgspec.json.encode(reply), media_type="application/json")

    return app
