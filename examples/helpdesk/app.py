"""Answer a support ticket in two calls: sort it into a topic, then reply from that topic's policy.

echo '{"ticket": "How many days do I have to return a jacket?"}' | python app.py
"""

import json
import os
import sys

import policies
from openai import OpenAI

MODEL = os.environ.get("HELPDESK_MODEL", "gpt-6-luna")

client = OpenAI()


def ask(instructions: str, ticket: str) -> str:
    reply = client.chat.completions.create(
        model=MODEL,
        messages=[{"role": "system", "content": instructions}, {"role": "user", "content": ticket}],
        max_completion_tokens=120,
        reasoning_effort="none",
        temperature=0,
    )
    return reply.choices[0].message.content or ""


def answer(ticket: str) -> str:
    topic = ask(policies.sorting_instructions(), ticket)
    return ask(policies.reply_instructions(topic), ticket)


if __name__ == "__main__":
    print(answer(json.load(sys.stdin)["ticket"]))
