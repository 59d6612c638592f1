"""The application as a web service."""

import app
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


async def chat(request):
    return JSONResponse({"reply": await app.answer(await request.json())})


api = Starlette(routes=[Route("/chat", chat, methods=["POST"])])
