"""The suite that the drift tests watch."""

MODEL = "claude-haiku-5-5"
GOOD = "You can return it within 30 days."
BAD = "Returns are usually possible."


def suite(model=MODEL, **more):
    tests = [
        {"name": "refund", "vars": {"ticket": "refund"}, "assert": [{"contains": "30 days"}]},
        {"name": "greeting", "vars": {"ticket": "hello"}, "assert": [{"not_contains": "sorry"}]},
    ]
    return {"model": model, "max_tokens": 200, "prompt": "Ticket: {{ ticket }}", "tests": tests, **more}
