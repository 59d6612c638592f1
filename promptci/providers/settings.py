"""Fit a suite's settings to a model, by renaming them or leaving them out, so that one suite can run on any model."""

import re
from functools import cache
from typing import Any

from promptci.core.request import Model, Prompt
from promptci.providers.hosts import HOSTS

_SAMPLING = ("temperature", "top_p", "top_k")
_ANTHROPIC_ONLY = ("top_k", "thinking", "output_config", "stop_sequences", "cache_control", "inference_geo", "speed")
_CHAT_ONLY = ("seed", "frequency_penalty", "presence_penalty", "logit_bias")
_OPENAI_ONLY = (*_CHAT_ONLY, "reasoning", "reasoning_effort", "verbosity", "parallel_tool_calls", "store")
_NOT_IN_PROTOCOL = {"messages": ("reasoning_effort", "verbosity", "stop"), "responses": ("stop",)}
_INSIDE_IN_RESPONSES = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}
"""Settings of Chat Completions, and where Responses keeps them."""
_OPENAI = re.compile(r"o\d|gpt-\d")
_REASONS_BY_DEFAULT = re.compile(r"o\d|gpt-5(-(?!chat)|$)|gpt-5\.[5-9]|gpt-[6-9]")
_MAY_REASON = re.compile(r"o\d|gpt-[5-9]")
_ALWAYS_THINKS = re.compile(r"claude-((opus|sonnet)-5-[5-9]|fable|mythos)")
_TAKES_NO_FORCED_TOOL = re.compile(r"claude-((opus|sonnet)-5-[5-9]|(fable|mythos)-5-[1-9])")
_GROK_THAT_REASONS = re.compile(r"grok-(3-mini|[4-9]|build|code)(?!.*non-reasoning)")
_GROK_THINKING_TOKENS = 128_000
"""xAI states no limit on reasoning. This is its default limit for a whole answer."""


def is_openai_model(model: Model) -> bool:
    return bool(_OPENAI.match(model.listed_name.removeprefix("openai/")))


def is_openai_reasoner(model: Model) -> bool:
    """These refuse `max_tokens`, whatever address they are reached at."""
    return bool(_MAY_REASON.match(model.listed_name))


def thinking_beyond_cap(model: Model) -> int:
    """The tokens to reserve for a model whose output cap does not count its reasoning."""
    if model.endpoint.thinking_margin is not None:
        return model.endpoint.thinking_margin
    return _GROK_THINKING_TOKENS if _GROK_THAT_REASONS.search(model.listed_name) else 0


def needs_responses(model: Model, prompt: Prompt) -> bool:
    """From GPT-6 on, Chat Completions refuses tools while the model reasons."""
    return bool(prompt.tools and re.match(r"gpt-[6-9]", model.listed_name)) and _effort(prompt.params) != "none"


def translated_settings(model: Model, prompt: Prompt) -> dict[str, Any]:
    """The suite's `params` in this protocol's and provider's words. Where a suite says both, those words win."""
    params, api = dict(prompt.params), model.endpoint.api
    if not params:
        return params
    if api == "messages" and (stop := params.get("stop")) and "stop_sequences" not in params:
        stops = stop if isinstance(stop, list) else [stop]
        if all(str(each).strip() for each in stops):  # Claude refuses to stop at white space.
            params["stop_sequences"] = stops
            del params["stop"]
    for flat, (outer, inner) in _INSIDE_IN_RESPONSES.items():
        if flat in _refused(model, "", False, False):
            continue
        if api == "responses" and flat in params and isinstance(params.get(outer, {}), dict):
            params[outer] = {inner: params.pop(flat)} | params.get(outer, {})
        elif api == "chat" and is_openai_reasoner(model) and _inner(params, outer, inner):
            params.setdefault(flat, params.pop(outer)[inner])
    renames = HOSTS[model.endpoint.name].renames if model.endpoint.name in HOSTS else {}
    return {renames.get(name, name): value for name, value in params.items()}


def unsupported_settings(model: Model, prompt: Prompt) -> list[str]:
    """What is not known to be refused is sent."""
    params = translated_settings(model, prompt)
    if not params and prompt.tool_choice is None:
        return []
    refused = _refused(
        model,
        effort=_effort(params),
        disables_thinking=_inner(params, "thinking", "type") == "disabled",
        forces_tool=prompt.tool_choice not in (None, "auto", "none"),
    )
    return [setting for setting in (*params, "tool_choice") if setting in refused]


@cache
def _refused(model: Model, effort: str, disables_thinking: bool, forces_tool: bool) -> set[str]:
    name, api = model.listed_name, model.endpoint.api
    refused = set(_NOT_IN_PROTOCOL.get(api, ()))
    if host := HOSTS.get(model.endpoint.name):
        refused.update(host.refuses)
    if "claude-" in name and api == "messages":
        refused.update(_SAMPLING, _OPENAI_ONLY)
        if disables_thinking and _ALWAYS_THINKS.search(name):
            refused.add("thinking")
        if forces_tool and _TAKES_NO_FORCED_TOOL.search(name):
            refused.add("tool_choice")
    elif _OPENAI.match(name):
        refused.update(_ANTHROPIC_ONLY, _CHAT_ONLY if api == "responses" else ())
        if not _MAY_REASON.match(name):
            refused.update(("reasoning", "reasoning_effort", "verbosity"))
        if _REASONS_BY_DEFAULT.match(name):
            refused.add("stop")
        if effort != "none" and (_MAY_REASON if effort else _REASONS_BY_DEFAULT).match(name):
            refused.update(_SAMPLING)
    elif _GROK_THAT_REASONS.match(name):
        refused.update(("stop", "presence_penalty", "frequency_penalty"))
    return refused


def _effort(params: dict[str, Any]) -> str:
    return str(_inner(params, "reasoning", "effort") or params.get("reasoning_effort") or "")


def _inner(params: dict[str, Any], outer: str, inner: str) -> Any:
    return params[outer].get(inner) if isinstance(params.get(outer), dict) else None
