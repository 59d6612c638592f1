"""A config's providers, as models with their settings or as programs."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from promptci.checks.promptfoo import Code
from promptci.core.request import Endpoint, Model
from promptci.providers.endpoints import built_in_endpoints, resolve_model
from promptci.suites import description
from promptci.suites.description import Settings, Written
from promptci.suites.origins import blamed_on
from promptci.suites.readers.promptfoo.code import transform_code
from promptci.suites.readers.promptfoo.nodes import DATA_FILES, RUN_IT_THERE, Loader, Node, code_file
from promptci.suites.readers.promptfoo.nunjucks import render_data
from promptci.suites.tool_files import plain_tool
from promptci.support.problems import Invalid
from promptci.targets.service import Http
from promptci.workspace.javascript import parse

_ID = re.compile(r"([\w-]+):(?:(chat|messages|responses|completion|embeddings?):)?(.+)")
_NO_CHAT = re.compile(r"(assistant|image|video|realtime|moderation|agents?|codex|claude-(agent-sdk|code))[\w-]*(:|$)")
_OUR_NAMES = {"google": "gemini", "azureopenai": "azure"}
_LOCAL_URL = re.compile(r"http://(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?(/|$)")
_NEARBY = re.compile(r"(0|10|127|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+){2,3}|localhost|host\.docker\.internal")
_REASONS = re.compile(r"(^|/)(o[134]|gpt-[5-9])")
_UNCAPPED = 4096
"""The output cap where promptfoo sends none. A budget needs one."""

_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict")
_SAMPLING = ("temperature", "top_p", "tools", "tool_choice", "metadata")
_SENT = {
    "chat": (*_SAMPLING, "seed", "stop", "presence_penalty", "frequency_penalty", "response_format", "user"),
    "responses": ("temperature", "top_p", "metadata", "instructions", "reasoning", "response_format", "user"),
    "messages": (*_SAMPLING, "top_k", "stop_sequences", "thinking"),
}
_NOT_SENT = (
    *("apiKey", "apiKeyEnvar", "apiKeyRequired", "apiBaseUrl", "apiHost", "organization", "maxRetries", "timeout"),
    *("apiVersion", "showThinking", "cost", "inputCost", "outputCost", "passthrough", "omitDefaults", "stream", *_CAPS),
)
_ALSO_READ = re.compile(
    r"function|mcp|headers|tool|modalities|audio|cache|service_tier|reasoning|store|beta|effort|extra_body|format"
    r"|include|background|previous|truncation|safety|webhook|access|response|system|stop|topK|Role|ources|^o1$|^is[A-Z]"
    r"|deployment_id|^model$|modelName"
)
"""Settings that mean something to promptfoo's providers below. Of the others, no such list is kept."""
_KNOWN_WELL = ("openai", "anthropic", "azure", "gemini")


class Provider(Struct, kw_only=True):
    id: str
    label: str
    node: Node
    config: dict[str, Node]
    prompts: Node
    """The labels of the only prompts that it gets."""
    transforms: tuple[Code, ...]
    parses: bool = False
    model: str | None = None
    style: str = "chat"
    program: description.Program | None = None


class _Route(Struct):
    provider: str
    name: str
    api: str | None
    url: str | None


class Providers:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._routes: dict[str, _Route] = {}
        self.listed: list[Provider] = []
        """The config's own, which a check may name as its judge."""

    def read(self, node: Node) -> Iterator[Provider]:
        for entry in node.items():
            if isinstance(entry.value, str) and entry.text.startswith("file://") and entry.text.endswith(DATA_FILES):
                with blamed_on(entry.origin):
                    inner = self._loader.document(self._loader.paths(entry)[0])
                if not any(isinstance(each.value, str) and each.text.endswith(DATA_FILES) for each in inner.items()):
                    yield from self.read(inner)
                    continue
            yield self._provider(entry)

    def helper(self, node: Node, purpose: str) -> str | None:
        """The model that a check's `provider` names for judging `text`, or for an `embedding`."""
        if isinstance(node.value, dict) and "id" not in node.value:
            if not node[purpose]:
                return None
            node = node[purpose]
        elif purpose == "embedding" and "embed" not in str(node.value):
            return None
        named = [each for each in reversed(self.listed) if node.value in (each.id, each.label)]
        provider = named[0] if named else next(self.read(node), None)
        if provider is None or provider.model is None:
            raise node.unsupported("a judge that is not a model", "name a model, such as `openai:gpt-6-sol`")
        return provider.model

    def _provider(self, entry: Node) -> Provider:
        node, name = Node(None, entry.origin), entry
        if isinstance(entry.value, dict):
            node, name = entry, entry["id"]
            if len(entry.value) == 1 and not name:  # The id as a key, with the rest under it.
                [key] = entry.value
                node, name = entry[key], Node(key, entry[key].origin)
        if not name:
            raise entry.fault("this provider has no `id`", "add one")
        self._loader.check_keys(node, ("id", "label", "config", "prompts", "transform", "delay"), ("env", "inputs"))
        if "{{" in name.text:
            raise name.fault("this provider's id reads the environment", "write it out; `--model` tries another")
        provider = Provider(
            id=name.text,
            label=str(node["label"].value or name.text),
            node=name,
            config={key: node["config"][key] for key in node["config"].mapping},
            prompts=node["prompts"],
            transforms=(transform_code(node["transform"], self._loader),) if node["transform"] else (),
        )
        if re.match(r"file://|python:|exec:|https?(:|$)", name.text) or code_file(name.text):
            provider.program = self._program(provider, node["config"])
        elif name.text != "echo":
            self._model(provider, node["config"])
        return provider

    def _model(self, provider: Provider, config: Node) -> None:
        found = _ID.fullmatch(provider.id)
        if not found or _NO_CHAT.match(found[3]) or found[1] in ("promptfoo", "package", "webhook", "ws", "wss"):
            raise provider.node.unsupported(f"the provider `{provider.id}`")
        maker, mode, name = found.groups()
        if name in ("chat", "responses", "messages") or (maker, mode) == ("openai", "completion"):
            raise provider.node.unsupported(f"the provider `{provider.id}`", f"write `{maker}:chat:MODEL`")
        if maker == "anthropic":
            provider.style = "messages"
        elif mode == "responses" or (maker == "openai" and not mode and re.match(r"gpt-(5\.[6-9]|[6-9])", name)):
            provider.style = "responses"
        elif maker == "ollama" and mode != "chat":
            provider.style = "text"
        url = config["apiBaseUrl"].value or (config["apiHost"] and f"https://{config['apiHost'].text}") or None
        if url and config["apiHost"] and not config["apiBaseUrl"] and maker == "openai":
            url += "/v1"
        if url and ("{{" in str(url) or not re.match(r"https?://[^@\[]*$", str(url))):
            hint = f"write it out, or remove it and set {maker.upper()}_BASE_URL"
            raise (config["apiBaseUrl"] or config["apiHost"]).fault("this is no plain address", hint)
        for key in filter(None, (config["apiKey"], config["apiKeyEnvar"])):
            self._loader.notice(key, "A config does not choose keys: each provider gets the one in its own variable.")
        provider.model = f"{provider.id} at {urlsplit(url).netloc}" if url else provider.id
        api = provider.style if maker == "openai" and "embed" not in provider.id else None
        self._routes[provider.model] = _Route(_OUR_NAMES.get(maker, maker), name, api, url and url.rstrip("/"))

    def find_model(self, model_id: str, endpoints: Mapping[str, Endpoint]) -> Model:
        """A key goes only where the environment or promptci.yaml sends it, whatever address the config gives."""
        if (route := self._routes.get(model_id)) is None:
            return resolve_model(model_id, endpoints)
        endpoint = endpoints.get(route.provider)
        if route.url:
            known = [*endpoints.values(), *built_in_endpoints({}).values()]
            known = [each for each in known if (each.api == "messages") == (route.provider == "anthropic")]
            name = next((each.name for each in known if _is_at(each, route.url)), "")
            endpoint = endpoints.get(name)
            if not endpoint and _NEARBY.fullmatch(urlsplit(route.url).hostname or "") and route.api:
                endpoint = Endpoint(name="local", client="openai", api=route.api, base_url=route.url)
        if endpoint is None:
            name = "NAME" if route.url and route.provider in endpoints else route.provider
            entry = f"`{name}: {{base_url: {route.url or 'URL'}, key_variable: ...}}`"
            hint = f"if it serves OpenAI's API, add {entry} under `providers:` in promptci.yaml; or {RUN_IT_THERE}"
            raise Invalid(f"promptci has no provider for `{model_id}`", hint)
        if route.api and endpoint.client == "openai":
            endpoint = replace(endpoint, api=route.api)
        return Model(model_id, route.name, endpoint)

    def settings(self, provider: Provider, overrides: dict[str, Node], variables: Any) -> tuple[Settings, bool]:
        """Also whether the answer is parsed as JSON. `overrides` are the prompt's and the test's own settings."""
        assert provider.model
        route, origin = self._routes[provider.model], provider.node.origin
        config = {key: self._loader.with_files(node) for key, node in (provider.config | overrides).items()}
        if route.provider == "gemini":
            inner = config.pop("generationConfig", Node(None, origin))
            config |= {key: inner[key] for key in inner.mapping}
            config = {"top_p" if key == "topP" else key: node for key, node in config.items()}
        api, reasons = provider.style.replace("text", "chat"), bool(_REASONS.search(route.name))
        has_defaults = route.provider not in ("ollama", "gemini") and not reasons and not config.get("omitDefaults")
        params: dict[str, Any] = {"temperature": 0} if has_defaults and api != "messages" else {}
        for key, node in config.items():
            if key in _SENT[api] or (key in ("reasoning_effort", "verbosity") and api != "messages"):
                if "file://" in str(node.value):
                    raise node.unsupported(f"`{key}` that code gives", "write it as JSON or YAML")
                with blamed_on(node.origin):
                    params[key] = render_data(node.value, variables)
            elif key not in _NOT_SENT:
                if route.provider not in _KNOWN_WELL or _ALSO_READ.search(key):
                    raise node.unsupported(f"`{key}` with `{provider.id}`", f"remove it, or {RUN_IT_THERE}")
                self._loader.notice(node, f"`{key}` means nothing to promptfoo here, and is ignored.")
        params = _in_protocol(api, {key: value for key, value in params.items() if value is not None}, provider.node)
        params |= config["passthrough"].mapping if "passthrough" in config else {}
        # promptfoo sends OpenAI's reasoning models no `max_tokens`, and such a cap would leave no room to think.
        caps = [config[key] for key in _CAPS[int(reasons) :] if config.get(key) and (config[key].number or 0) >= 1]
        cap = int(caps[0].value) if caps else 1024 if has_defaults else None
        settings = Settings(
            models=Written([provider.model], origin),
            max_tokens=Written(cap or _UNCAPPED, origin),
            params=Written(params, origin),
            allow_truncated=bool(cap or params.get("tools")),
        )
        return settings, "response_format" in config and config["response_format"]["type"].value == "json_schema"

    def _program(self, provider: Provider, config: Node) -> description.Program:
        node, written = provider.node, provider.id
        shared: dict[str, Any] = {"origin": node.origin, "unmetered": config["unmetered"].value is True}
        if config["basePath"]:
            raise config["basePath"].unsupported("a program in another folder", "remove it: it runs in the config's")
        if config["watch"]:
            shared["watch"] = tuple(item.text for item in config["watch"].items())
        if written.startswith("exec:"):
            try:
                return description.ExecProvider(tuple(shlex.split(written.removeprefix("exec:"))), **shared)
            except ValueError:
                raise node.fault("a quote in this command never closes", "close it") from None
        if written.startswith("http"):
            return self._service(provider, config, shared)
        if (code := code_file(written.removeprefix("python:"))) is None or code[1] != "py":
            raise node.unsupported(f"the provider `{written}`, which is not Python")
        return description.PythonProvider(f"{code[0]}:{code[2] or 'call_api'}", **shared)

    def _service(self, provider: Provider, config: Node, shared: dict[str, Any]) -> description.Service:
        """Each side has to meet its own server, so promptci starts one. It is asked with `http_request`'s values."""
        url = config["url"] or provider.node
        if not _LOCAL_URL.match(url.text) or not config["command"]:
            hint = "give a `url` on localhost, and add `command: [...]` to its `config` to start the server on `$PORT`"
            raise url.fault("both sides of a change would meet the same server", hint)
        for key in config.mapping.keys() - {"url", "method", "headers", "body", "command", "ready", *shared}:
            if key not in ("transformResponse", "responseParser", "maxRetries", "responseTimeout"):
                raise config[key].unsupported(f"`{key}` on an http provider")
        if parser := config["transformResponse"] or config["responseParser"]:
            if parser.text.startswith("file://"):
                raise parser.unsupported("this from a file", "write it in place")
            expression = parser.text.strip().rstrip(";")
            body = f"""const text = output; let json = null; try {{ json = JSON.parse(text); }} catch {{}}
                let found = ({expression}\n); if (typeof found == "function") found = found(json, text, {{}});
                return found?.output ?? found;"""
            provider.transforms = (Code("javascript", body), *provider.transforms)
        provider.parses = not parser
        method = str(config["method"].value or "GET").upper()
        headers = {name: f"{{{{ headers[{index}] }}}}" for index, name in enumerate(config["headers"].mapping)}
        data = "{{ body }}" if config["body"] else None
        http = Http(path="{{ path }}", method=method, headers=headers, body=data, ready=config["ready"].value)
        return description.Service(tuple(str(item.value) for item in config["command"].items()), http, **shared)


def http_request(provider: Provider, variables: dict[str, Any]) -> dict[str, Any]:
    """The `path`, `headers` and `body` for one test."""
    config = {key: node.value for key, node in provider.config.items()}
    if isinstance(config.get("body"), str):
        raise provider.config["body"].unsupported("a body that is written as text", "write it as a mapping")
    path = "/" + "".join((config.get("url") or provider.id).split("/", 3)[3:])
    with blamed_on(provider.node.origin):
        path, headers, body = render_data([path, [*config.get("headers", {}).values()], config.get("body")], variables)
    return {"path": path, "headers": headers, "body": _with_json_parsed(body)}


def _with_json_parsed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_json_parsed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_json_parsed, value))
    with suppress(ValueError):
        return parse(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value
    return value


def _is_at(endpoint: Endpoint, url: str) -> bool:
    both = (endpoint.base_url or "", url)
    return len({re.sub(r"(/openai)?(/v1)?/*$", "", each).replace("localhost", "127.0.0.1") for each in both}) == 1


def _in_protocol(api: str, params: dict[str, Any], node: Node) -> dict[str, Any]:
    if api == "responses" and (wanted := Node(params.pop("response_format", None), node.origin)):
        inner = wanted["json_schema"] or wanted
        schema = {"name": inner["name"].value or "response_schema", "schema": inner["schema"].value, "strict": True}
        params["text"] = {"format": {"type": wanted["type"].value} | (schema if inner["schema"] else {})}
    if api == "messages" and "tools" in params:
        tools = [tool.mapping for tool in Node(params["tools"], node.origin).items()]
        params["tools"] = [_for_anthropic(tool) if "function" in tool else tool for tool in tools]
    if api == "messages" and isinstance(choice := params.get("tool_choice"), str):
        params["tool_choice"] = {"type": "any" if choice == "required" else choice}
    return params


def _for_anthropic(tool: dict[str, Any]) -> dict[str, Any]:
    return {"input_schema" if key == "parameters" else key: value for key, value in plain_tool(tool).items()}
