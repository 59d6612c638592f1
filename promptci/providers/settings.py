"""The settings that a model would refuse. They are left out, so that one suite can run on any model."""

import re
from typing import Any

from promptci.request import Model, Prompt

_SAMPLING = ("temperature", "top_p", "top_k")
_ANTHROPIC_ONLY = ("top_k", "thinking", "output_config", "stop_sequences", "cache_control", "inference_geo", "speed")
_CHAT_ONLY = ("seed", "frequency_penalty", "presence_penalty", "logit_bias")
_OPENAI_ONLY = (*_CHAT_ONLY, "reasoning", "reasoning_effort", "verbosity", "parallel_tool_calls", "store")
_REASONS_BY_DEFAULT = re.compile(r"o\d|gpt-5(-(?!chat)|$)|gpt-5\.[5-9]|gpt-[6-9]")
_MAY_REASON = re.compile(r"o\d|gpt-[5-9]")
_ALWAYS_THINKS = re.compile(r"claude-((opus|sonnet)-5-[5-9]|fable|mythos)")
_TAKES_NO_FORCED_TOOL = re.compile(r"claude-((opus|sonnet)-5-[5-9]|(fable|mythos)-5-[1-9])")


def unsupported_settings(model: Model, prompt: Prompt) -> list[str]:
    """Only the makers' own models are known. Any other server gets all that the suite set."""
    params, name = prompt.params, model.listed_name
    if not params and prompt.tool_choice is None:
        return []
    refused: list[str] = []
    if "claude-" in name and model.endpoint.api == "messages":
        refused += [*_SAMPLING, *_OPENAI_ONLY]
        if _inner(params, "thinking", "type") == "disabled" and _ALWAYS_THINKS.search(name):
            refused.append("thinking")
        if prompt.tool_choice not in (None, "auto", "none") and _TAKES_NO_FORCED_TOOL.search(name):
            refused.append("tool_choice")
    elif re.match(r"o\d|gpt-\d", name):
        refused += [*_ANTHROPIC_ONLY, *(_CHAT_ONLY if model.endpoint.api == "responses" else ())]
        effort = _inner(params, "reasoning", "effort") or params.get("reasoning_effort")
        if effort != "none" and (_MAY_REASON if effort else _REASONS_BY_DEFAULT).match(name):
            refused += _SAMPLING
    return [setting for setting in dict.fromkeys(refused) if setting in params or setting == "tool_choice"]


def _inner(params: dict[str, Any], outer: str, inner: str) -> Any:
    return params[outer].get(inner) if isinstance(params.get(outer), dict) else None
