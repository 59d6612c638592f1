"""Answer a question about the shop: the model searches the handbook with a tool, then replies from what it found."""

import json
import os
import re
from pathlib import Path

from openai import OpenAI

MODEL = os.environ.get("HANDBOOK_MODEL", "gpt-6-luna")
PAGES = [page.read_text().strip() for page in sorted(Path(__file__).with_name("pages").glob("*.md"))]
INSTRUCTIONS = "Search the handbook first. Then answer in one sentence, from what you found."
SEARCH = {
    "type": "function",
    "name": "search",
    "description": "Find the page of the shop's handbook that answers a question.",
    "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
    "strict": False,
}
MOST_STEPS = 4

client = OpenAI()


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def search(query: str) -> str:
    return max(PAGES, key=lambda page: len(words(page) & words(query)))


def answer(variables: dict) -> str:
    turns = [{"role": "user", "content": variables["question"]}]
    for _ in range(MOST_STEPS):
        reply = client.responses.create(
            model=MODEL, instructions=INSTRUCTIONS, input=turns, tools=[SEARCH], max_output_tokens=400
        )
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return reply.output_text
        turns += reply.output
        for call in calls:
            found = search(json.loads(call.arguments).get("query", ""))
            turns.append({"type": "function_call_output", "call_id": call.call_id, "output": found})
    return "I could not find that."
