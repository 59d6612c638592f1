"""The settings that a model would refuse. They are left out, so that one suite can run on any model."""

import re
from functools import cache
from typing import Any

from promptci.core.request import Model, Prompt

_SAMPLING = ("temperature", "top_p", "top_k")
_ANTHROPIC_ONLY = ("top_k", "thinking", "output_config", "stop_sequences", "cache_control", "inference_geo", "speed")
_CHAT_ONLY = ("seed", "frequency_penalty", "presence_penalty", "logit_bias")
_OPENAI_ONLY = (*_CHAT_ONLY, "reasoning", "reasoning_effort", "verbosity", "parallel_tool_calls", "store")
_REASONS_BY_DEFAULT = re.compile(r"o\d|gpt-5(-(?!chat)|$)|gpt-5\.[5-9]|gpt-[6-9]")
_MAY_REASON = re.compile(r"o\d|gpt-[5-9]")
_ALWAYS_THINKS = re.compile(r"claude-((opus|sonnet)-5-[5-9]|fable|mythos)")
_TAKES_NO_FORCED_TOOL = re.compile(r"claude-((opus|sonnet)-5-[5-9]|(fable|mythos)-5-[1-9])")


def unsupported_settings(model: Model, prompt: Prompt) -> list[str]:
    """Only Claude's and OpenAI's models are known here. Any other model is sent every setting in the suite."""
    params = prompt.params
    if not params and prompt.tool_choice is None:
        return []
    refused = _refused(
        model,
        effort=str(_inner(params, "reasoning", "effort") or params.get("reasoning_effort") or ""),
        disables_thinking=_inner(params, "thinking", "type") == "disabled",
        forces_tool=prompt.tool_choice not in (None, "auto", "none"),
    )
    return [setting for setting in (*params, "tool_choice") if setting in refused]


@cache
def _refused(model: Model, effort: str, disables_thinking: bool, forces_tool: bool) -> set[str]:
    name = model.listed_name
    refused: set[str] = set()
    if "claude-" in name and model.endpoint.api == "messages":
        refused.update(_SAMPLING, _OPENAI_ONLY)
        if disables_thinking and _ALWAYS_THINKS.search(name):
            refused.add("thinking")
        if forces_tool and _TAKES_NO_FORCED_TOOL.search(name):
            refused.add("tool_choice")
    elif re.match(r"o\d|gpt-\d", name):
        refused.update(_ANTHROPIC_ONLY, _CHAT_ONLY if model.endpoint.api == "responses" else ())
        if effort != "none" and (_MAY_REASON if effort else _REASONS_BY_DEFAULT).match(name):
            refused.update(_SAMPLING)
    return refused


def _inner(params: dict[str, Any], outer: str, inner: str) -> Any:
    return params[outer].get(inner) if isinstance(params.get(outer), dict) else None
