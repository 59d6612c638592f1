"""How `promptci models` prints its list."""

from promptci.app.models import ListedModel, Listing
from promptci.providers.lifecycle import TABLE_DATE
from promptci.reports.text import aligned


def model_table(listing: Listing) -> str:
    if not listing.models:
        return "The suites name no model: each `command` chooses its own."
    rows = [("Model", "Kind", "Resolves to", "$ per 1M in / out", "Retires", "Source"), *map(_cells, listing.models)]
    return "\n".join([aligned(rows), "", *listing.notices]).rstrip()


def _cells(row: ListedModel) -> tuple[str, ...]:
    price = "unknown" if row.input_price is None else f"{row.input_price:g} / {row.output_price:g}"
    retires = f"{row.retires or ''}{' (retired)' if row.retired else ''}".strip()
    source = f"table of {TABLE_DATE}" if row.source == "table" else row.source
    return row.model, row.kind, row.resolves_to or "-", price, retires or "-", source
