"""The shop's rules, and the instructions that are built from them."""

POLICIES = {
    "returns": "Items can be returned within 45 days of delivery.",
    "shipping": "Shipping is free for orders over $50.",
}


def sorting_instructions() -> str:
    return f"Name the topic of the customer's message. Reply with one word: {' or '.join(POLICIES)}."


def reply_instructions(topic: str) -> str:
    """An unclear topic gets every policy."""
    policies = [policy for name, policy in POLICIES.items() if name in topic.lower()] or POLICIES.values()
    return f"Answer the customer in one sentence, using this policy: {' '.join(policies)}"
