"""Has the fake provider speak Gemini's own API, as far as the tests need it."""

import json

from aiohttp import web

KEY = "dummy-gemini-key-0123456789"


def speak_gemini(provider, parts_for):
    """Returns the variables that point promptci at it."""

    def answer(call):
        assert (call.headers.get("x-goog-api-key"), call.headers.get("authorization")) == (KEY, None)
        used = len(json.dumps(call.body)) // 4
        provider.bills.append(("gemini", used, 12))
        usage = {"promptTokenCount": used, "candidatesTokenCount": 5, "thoughtsTokenCount": 7}
        candidate = {"content": {"role": "model", "parts": parts_for(call.body)}, "finishReason": "STOP"}
        return web.json_response({"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-1"})

    provider.answer = answer
    return {"GEMINI_API_KEY": KEY, "GEMINI_BASE_URL": provider.url}
