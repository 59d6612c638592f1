"""What every framework's agent is given."""

INSTRUCTIONS = "Verify the order first, then refund it."
MODEL = "gpt-6-luna"


def verify(order: str) -> str:
    """Check that an order exists."""
    return f"{order} is real"


def refund(order: str) -> str:
    """Pay an order back."""
    return f"{order} is refunded"
