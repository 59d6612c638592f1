"""A config as a suite: each test, with each prompt, for each provider."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from promptci.core.metrics import Scoring
from promptci.suites.description import Description, Rendered, Service, Settings, Test
from promptci.suites.files import Files
from promptci.suites.origins import blamed_on
from promptci.suites.problem_log import ProblemLog
from promptci.suites.readers.promptfoo.asserts import Asserts
from promptci.suites.readers.promptfoo.nodes import Loader, Node
from promptci.suites.readers.promptfoo.prompts import Prompt, read_prompts, turns_of
from promptci.suites.readers.promptfoo.providers import Provider, Providers, http_request
from promptci.suites.readers.promptfoo.tests import Row, read_rows, with_files_read
from promptci.suites.rendering import TooLong
from promptci.support.limits import MAX_CASES, MAX_SUITE_CHARACTERS

_KEYS = (
    *("prompts", "providers", "targets", "tests", "scenarios", "defaultTest", "env", "evaluateOptions", "redteam"),
    *("commandLineOptions", "description", "tags", "metadata", "outputPath", "sharing", "writeLatestResults"),
    *("derivedMetrics", "tracing", "$schema", "assertionTemplates", "definitions"),
)
_OWN_OPTIONS = (
    *("prefix", "suffix", "transform", "postprocess", "transformVars", "provider", "rubricPrompt", "factuality"),
    *("disableVarExpansion", "disableDefaultAsserts", "disableConversationVar", "runSerially", "repeat"),
)
"""A test's other options are settings for the provider."""
_Labelled = TypeVar("_Labelled", Prompt, Provider)
_CHANGES_THE_RUN = re.compile(r"filter|grader|var|prompt|provider|tests|assertions|model|envPath")
_CHANGES_A_PROVIDER = re.compile(r"(OPENAI|ANTHROPIC|OLLAMA|AZURE)_(?!.*KEY)|PROMPTFOO_(DISABLE_[VTJO]|PROMPT|CSV)")


def describe(path: str, files: Files, log: ProblemLog) -> Description:
    loader = Loader(files)
    config = loader.document(path)
    loader.check_keys(config, _KEYS, ("extensions", "nunjucksFilters"))
    for key in filter(_CHANGES_THE_RUN.match, config["commandLineOptions"].mapping):
        raise config["commandLineOptions"][key].unsupported(f"`{key}` here", "say the same elsewhere in the config")
    for key in filter(_CHANGES_A_PROVIDER.match, config["env"].mapping):
        raise config["env"][key].fault(f"a config may not set {key}", "set it in the environment, or under `config`")
    if config["redteam"]:
        loader.notice(config["redteam"], "`redteam` makes no tests here, as in `promptfoo eval`.")

    providers = Providers(loader)
    listed = providers.listed = list(providers.read(config["providers"] or config["targets"]))
    if not listed:
        raise config.fault("this config has no `providers`", "add the one that you give promptfoo's `--providers`")
    matrix = _Matrix(loader, providers, listed, read_prompts(config["prompts"], loader))
    rows = read_rows(config, loader)
    if len(rows) * len(listed) * len(matrix.prompts) > MAX_CASES:
        raise config.fault(f"this config has more than {MAX_CASES:,} cases", "split it into several")
    tests: list[Test] = []
    for row in rows:
        with log.catching(row.node.origin):
            tests += matrix.tests_of(row)
    if log.count:
        raise log.error()
    if unchecked := {test.name for test in tests if not test.checks}:
        files.notice(f"{path}: the answers of tests with no check are shown, and not tested ({len(unchecked)}).")
    repeat = config["commandLineOptions"]["repeat"] or config["evaluateOptions"]["repeat"]
    return Description(
        origin=config.origin,
        settings=Settings(samples=_samples(repeat)),
        tests=tests,
        scoring=Scoring("cases" if any(test.checks for test in tests) else "none"),
        rendered=True,
        find_model=providers.find_model,
        judge=_default_judge(listed) if matrix.asserts.lacks_judge else None,
    )


def _samples(repeat: Node | None) -> int | None:
    return min(max(int(repeat.number or 1), 1), 100) if repeat else None


def _default_judge(providers: Sequence[Provider]) -> str | None:
    """promptfoo goes by which key is set. A suite must read alike with no key, so this goes by which is needed."""
    makers = {
        (provider.model or "openai").partition(":")[0] for provider in providers if " at " not in (provider.model or "")
    }
    return "gpt-6-sol" if "openai" in makers else "claude-sonnet-5" if "anthropic" in makers else None


class _Matrix:
    def __init__(self, loader: Loader, providers: Providers, listed: list[Provider], prompts: list[Prompt]) -> None:
        self._loader, self._providers, self._listed, self.prompts = loader, providers, listed, prompts
        self.asserts = Asserts(loader, providers)
        self._settings: dict[str, tuple[Settings, bool]] = {}
        self._characters = 0
        _number_twins(prompts)
        _number_twins(listed)
        models = Counter(provider.model for provider in listed)
        self._named = [each for each in listed if listed[1:] and (each.model is None or models[each.model] > 1)]
        """The providers that a case's model does not tell apart."""

    def tests_of(self, row: Row) -> Iterator[Test]:
        if option := row.options.get("storeOutputAs"):
            raise option.unsupported("a test that depends on another's answer", "write a suite with `turns`")
        own = list(self._providers.read(row["provider"]))
        for provider in own or _chosen(self._listed, row["providers"]):
            for prompt in _chosen(_chosen(self.prompts, provider.prompts), row["prompts"]):
                labels = [prompt.label] * bool(self.prompts[1:]) + [provider.label] * (provider in self._named)
                yield self._test(row, prompt, provider, row.name + "".join(f" [{label}]" for label in labels))

    def _test(self, row: Row, prompt: Prompt, provider: Provider, name: str) -> Test:
        if "_conversation" in prompt.raw:
            raise row.node.unsupported("a prompt that holds other tests' answers", "write a suite with `turns`")
        variables, sources = with_files_read(row, prompt.raw, self._loader)
        prefix, suffix = (node.text if (node := row.options.get(key)) else "" for key in ("prefix", "suffix"))
        text, variables = prompt.render(variables, prefix, suffix, {"id": provider.id, "label": provider.label})
        self._characters += len(text)
        if self._characters > MAX_SUITE_CHARACTERS:
            raise TooLong
        about = {"description": row["description"].value, "vars": variables, "metadata": row.metadata}
        content: Any = text
        settings = Settings()
        if provider.model:
            settings, parses = self._model_settings(row, prompt, provider, variables)
            provider = replace(provider, parses=parses)
            with blamed_on(prompt.template.origin):
                content = turns_of(text, provider.style)
        elif isinstance(provider.program, Service):
            content = http_request(provider, variables | {"prompt": text})
        elif provider.program:
            config = {"basePath": "."} | {
                key: self._loader.with_files(node).value for key, node in provider.config.items()
            }
            if re.search(r"\{\{\s*env\b", str(config)):
                raise provider.node.fault("this provider's `config` reads the environment", "read it in the program")
            told = {"vars": variables, "test": about, "prompt": {"raw": prompt.raw, "label": prompt.label}}
            content = {"prompt": text, "options": {"id": provider.id, "config": config}, "context": told}
        context = {"prompt": text, "vars": variables, "test": about}
        checks = self.asserts.of_test(row.asserts, row["threshold"], row.options, provider, context)
        settings = replace(
            settings,
            target=Rendered(prompt.template, content, provider.program, sources),
            samples=_samples(row.options.get("repeat")),
            allow_truncated=settings.allow_truncated and bool(checks),
        )
        return Test(name=name, origin=row.node.origin, settings=settings, vars=variables, checks=checks)

    def _model_settings(self, row: Row, prompt: Prompt, provider: Provider, variables: Any) -> tuple[Settings, bool]:
        overrides = {key: prompt.config[key] for key in prompt.config.mapping}
        overrides |= {key: node for key, node in row.options.items() if key not in _OWN_OPTIONS}
        if address := overrides.get("apiBaseUrl") or overrides.get("apiHost"):
            raise address.unsupported("an address for one prompt or test", "move it to a provider")
        key = repr((provider.model, [(name, node.value) for name, node in (provider.config | overrides).items()]))
        if key not in self._settings or re.search(r"\{[{%]|file://", key):
            self._settings[key] = self._providers.settings(provider, overrides, variables)
        return self._settings[key]


def _number_twins(items: Sequence[Prompt | Provider]) -> None:
    seen: Counter[str] = Counter()
    for item in items:
        seen[item.label] += 1
        item.label += f" ({seen[item.label]})" * (seen[item.label] > 1)


def _chosen(items: list[_Labelled], labels: Node) -> list[_Labelled]:
    """Those that a test's or a provider's own list names, or all if it has none."""
    if labels.value is None:
        return items
    patterns = (re.escape(label.text.removeprefix("file://")) for label in labels.items())
    fits = re.compile("|".join(f"{each[:-2]}.*" if each.endswith("*") else f"{each}(:.*)?" for each in patterns), re.S)
    chosen = [each for each in items if fits.fullmatch(each.label) or fits.fullmatch(each.id)]
    if not chosen:
        raise labels.fault("this list leaves nothing to run", "name a `label`, or remove the list")
    return chosen
