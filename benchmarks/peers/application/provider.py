"""The application as promptfoo's Python provider."""

import asyncio

import app

# For an async provider, promptfoo makes a new event loop for each case, and the client would have to be made anew.
runner = asyncio.Runner()


def call_api(prompt: str, options: dict, context: dict) -> dict:
    return {"output": runner.run(app.answer(context["vars"]))}
