"""Tools as applications define them, for Anthropic, OpenAI, Gemini, Bedrock or MCP, in the form of a suite's own."""

from typing import Any

from promptci.support.problems import Invalid

_WRAPPERS = ("result", "toolConfig", "tools", "functions", "functionDeclarations", "function_declarations")
_SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema")
_NEVER_SHOWN = frozenset(
    ("type", "cache_control", "eager_input_streaming", "title", "annotations", "outputSchema", "icons", "execution")
) | {"_meta", "$schema"}
"""Keys for the provider or the MCP client. The model does not see them."""


def tools_in(data: Any) -> list[Any]:
    """A list of tools, one tool alone, or either inside a request or a reply of MCP's `tools/list`."""
    if isinstance(data, list):
        return [tool for item in data for tool in (tools_in(item) if _wrapper(item) else [item])]
    if key := _wrapper(data):
        return tools_in(data[key])
    if isinstance(data, dict) and not data.keys().isdisjoint(("name", "function", "toolSpec")):
        return [data]
    raise Invalid("`tools` is not a tool or a list of tools", "start each tool with `- name: ...`")


def _wrapper(data: Any) -> str | None:
    keys = (key for key in _WRAPPERS if isinstance(data.get(key), list | dict)) if isinstance(data, dict) else ()
    return next(iter(keys), None)


def plain_tool(written: dict[str, Any]) -> dict[str, Any]:
    """Raises `ValueError`, as pydantic expects."""
    if (kind := written.get("type")) not in (None, "function", "custom") or "format" in written or "custom" in written:
        raise ValueError(f"a tool of the type `{kind}` has no JSON Schema for its arguments, so it cannot be tested")
    for key in ("function", "toolSpec"):
        if isinstance(inner := written.get(key), dict):
            written = {name: value for name, value in written.items() if name != key} | inner
    tool = {key: value for key, value in written.items() if key not in _NEVER_SHOWN and value is not None}
    if "parameters" not in tool and (key := next((key for key in _SCHEMA_KEYS if key in tool), "")):
        schema = tool.pop(key)
        tool["parameters"] = schema["json"] if isinstance(schema, dict) and list(schema) == ["json"] else schema
    return tool
