"""A JSON Schema inside the part of a request that carries it, as applications often store it."""

from typing import Any

_CARRIERS = ("response_format", "output_config", "output_format", "text", "format", "json_schema", "schema")


def unwrapped(data: Any) -> Any:
    """The schema in `{type: json_schema, json_schema: {name, schema}}` and its like. Anything else is kept."""
    while isinstance(data, dict) and data.get("type") in (None, "json_schema") and "properties" not in data:
        if (key := next((key for key in _CARRIERS if isinstance(data.get(key), dict)), None)) is None:
            break
        data = data[key]
    return data
