"""A suite that uses every part of a request."""

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "weather", "description": "The weather now.", "parameters": CITY}
CALLS = [{"name": "weather", "arguments": {"city": city}} for city in ("{{ q }}", "Bergen")]
EVERYTHING = {
    "prompt": None,
    "system": "Be brief.",
    "messages": [
        {"user": "Where is this?", "images": ["dot.png"]},
        {"assistant": "Let me look.", "tool_calls": CALLS},
        {"tool": "rain"},
        {"role": "tool", "content": "more rain"},
        {"role": "assistant", "content": "It rains."},
        {"user": "And in {{ q }}?"},
    ],
    "tools": [TOOL, {"name": "strict_weather", "parameters": CITY, "strict": True}, {"name": "now"}],
    "output_schema": CITY,
    "tests": [{"vars": {"q": "Oslo"}}],
}
