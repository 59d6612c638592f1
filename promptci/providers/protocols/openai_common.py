"""What OpenAI's protocols share."""

from functools import lru_cache

from promptci.core.request import Image, Model, Tool
from promptci.core.sample import Usage
from promptci.providers.bounds import Body
from promptci.providers.protocols.base import GatewayAccess, Sdk
from promptci.providers.protocols.common import token_count, tool_heading
from promptci.providers.schemas import for_openai
from promptci.providers.settings import is_openai_model

SDK = Sdk(module="openai", headers_variable="OPENAI_CUSTOM_HEADERS")
ACCESS = GatewayAccess(
    provider="openai",
    key_variable="OPENAI_API_KEY",
    key_header="authorization",
    key_prefix="Bearer ",
    url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),  # LangChain and LiteLLM read the second.
    url_suffix="/v1",
)
TOOL_MODES = ("auto", "required", "none")


def function_tool(model: Model, tool: Tool) -> Body:
    if tool.strict:
        return tool_heading(tool) | {
            "parameters": for_openai(tool.parameters, is_openai_model(model))[0],
            "strict": True,
        }
    return tool_heading(tool) | {"parameters": tool.parameters}


def output_format(model: Model, output_schema: Body) -> Body:
    schema, strict = for_openai(output_schema, is_openai_model(model))
    return {"name": "answer", "schema": schema, "strict": strict}


@lru_cache(maxsize=32)
def data_url(image: Image) -> str:
    """Cached so that cases with the same image share one copy of this long string."""
    return f"data:{image.media_type};base64,{image.base64}"


def read_usage(counts: Body | None, input_name: str, output_name: str) -> Usage | None:
    if not counts:
        return None
    input_tokens, details = token_count(counts, input_name), counts.get(f"{input_name}_details")
    return Usage(
        input_tokens=input_tokens,
        # Some servers count thinking only in the total.
        output_tokens=max(token_count(counts, output_name), token_count(counts, "total_tokens") - input_tokens),
        cache_read_tokens=token_count(details, "cached_tokens"),
        cache_write_tokens=token_count(details, "cache_write_tokens"),
        thinking_tokens=token_count(counts.get(f"{output_name}_details"), "reasoning_tokens"),
    )
