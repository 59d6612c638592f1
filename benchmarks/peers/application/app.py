"""The application that every tool tests: two chained calls, on the SDK's quickest HTTP client."""

from functools import cache

from openai import AsyncOpenAI, DefaultAioHttpClient


@cache
def client() -> AsyncOpenAI:
    return AsyncOpenAI(http_client=DefaultAioHttpClient())


async def ask(text: str) -> str:
    messages = [{"role": "user", "content": text}]
    reply = await client().chat.completions.create(model="gpt-6-luna", messages=messages, max_completion_tokens=100)
    return reply.choices[0].message.content


async def answer(variables: dict) -> str:
    topic = await ask(f"What is this ticket about? {variables['ticket']}")
    return await ask(f"Answer this ticket: {variables['ticket']}\nIts topic: {topic}")
