import re


def cites_order(answer, vars):
    """The customer's order number is there, and no other."""
    cited = set(re.findall(r"\b[A-Z]-\d{4}\b", answer))
    return cited == {vars["order"]} or f"it cites {', '.join(sorted(cited)) or 'no order'}, not {vars['order']}"
