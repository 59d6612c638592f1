"""From a test's `assert` to its checks."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from promptci.checks.promptfoo import OWN_KINDS, Assert, Code
from promptci.suites.description import Written
from promptci.suites.origins import blamed_on
from promptci.suites.promptfoo_checks import as_check
from promptci.suites.readers.promptfoo.code import check_code, in_file, transform_code
from promptci.suites.readers.promptfoo.nodes import DATA_FILES, RUN_IT_THERE, Loader, Node, code_file
from promptci.suites.readers.promptfoo.nunjucks import render
from promptci.suites.readers.promptfoo.providers import Provider, Providers
from promptci.support.values import typed
from promptci.support.yaml_reader import Document
from promptci.workspace import javascript

_KEYS = ("type", "value", "threshold", "weight", "metric", "provider", "transform", "config", "assert", "description")
_RUBRICS = {
    "llm-rubric": "{}",
    "g-eval": "{}",
    "model-graded-closedqa": "{}",
    "factuality": "The answer does not disagree with this expert's answer. It may say less, or more.\n{}",
}
_RUBRICS["model-graded-factuality"] = _RUBRICS["factuality"]
_AS_OURS = ("similar", "is-refusal", "finish-reason", "latency", "cost")
_syntax_error = lru_cache(maxsize=1024)(javascript.syntax_error)


class Asserts:
    def __init__(self, loader: Loader, providers: Providers) -> None:
        self._loader, self._providers = loader, providers
        self._shared: dict[str, Assert] = {}
        self.lacks_judge = False
        """Whether some check needs a judge and names none."""

    def of_test(
        self, nodes: Sequence[Node], threshold: Node, options: dict[str, Node], provider: Provider, context: Any
    ) -> list[Written[Assert]]:
        """With a `threshold`, the checks' weighted score alone decides, so they become one."""
        own = options.get("transform") or options.get("postprocess")
        transforms = (*provider.transforms, *([transform_code(own, self._loader)] if own else []))
        scope = (options, transforms, provider.parses, context)
        found = [(node, self._check(node, *scope)) for node in self._counted(nodes)]
        if threshold.number is not None and found:
            parts = tuple(check for _, check in found)
            return [Written(Assert(kind="threshold", threshold=threshold.number, parts=parts), threshold.origin)]
        # Several checks may share a metric there. Here a name stands for one check.
        names = Counter(str(node.value.get("metric")) for node, _ in found)
        return [Written(_named(check, node.value.get("metric"), names), node.origin) for node, check in found]

    def _counted(self, nodes: Sequence[Node]) -> list[Node]:
        counted = []
        for node in nodes:
            if node.mapping.get("weight") == 0:
                self._loader.notice(node, "A check with `weight: 0` cannot fail, so it is not run.")
            else:
                counted.append(node)
        return counted

    def _check(
        self, node: Node, options: dict[str, Node], transforms: tuple[Code, ...], parses: bool, context: Any
    ) -> Assert:
        key = repr((node.value, transforms, parses, [option.value for option in options.values()]))
        if shared := self._shared.get(key):
            return shared
        self._loader.check_keys(node, _KEYS, ("rubricPrompt", "normalizeUnicode", "$ref"))
        if not node["type"]:
            raise node.fault("this check has no `type`", "add one")
        kind = node["type"].text.removeprefix("not-")
        fields: dict[str, Any] = {"threshold": node["threshold"].number, "weight": node["weight"].number or 1}
        if fields["weight"] < 0:
            raise node["weight"].fault("a weight cannot be negative", "correct it")
        if node["type"].text == "assert-set":
            parts = self._counted(list(node["assert"].items()))
            if not parts:
                raise node.fault("this set has no check that counts", "add one, or remove it")
            fields["parts"] = tuple(self._check(part, options, transforms, parses, context) for part in parts)
            return Assert(kind=kind, **fields)
        if kind not in (*OWN_KINDS, *_RUBRICS, *_AS_OURS, "javascript", "python"):
            raise node.unsupported(f"promptfoo's `{kind}` check", f"write it as an `llm-rubric`, or {RUN_IT_THERE}")
        if node["transform"]:
            transforms = (*transforms, transform_code(node["transform"], self._loader))
        with blamed_on(node["value"].origin):
            fields |= self._meaning(kind, node, options, context["vars"])
        for code in filter(None, (fields.get("code"), *transforms)):
            if code.reads_context:
                fields |= {"context": context, "config": node["config"].value}
            if code.language == "javascript" and (error := _syntax_error(code.text)):
                self._loader.notice(node, f"This check can never pass, here or in promptfoo: {error}.")
        check = Assert(kind=kind, inverse=kind != node["type"].text, transforms=transforms, parses=parses, **fields)
        if not check.context and not re.search(r"\{[{%]", key):
            self._shared[key] = check
        return check

    def _meaning(self, kind: str, node: Node, options: dict[str, Node], variables: Any) -> dict[str, Any]:
        written = node["value"]
        if kind in ("javascript", "python"):
            if written.text.startswith(("file://", "package:")):
                return {"value": written.text, "code": in_file(written, self._loader, "get_assert")}
            source = render(written.text, variables)
            return {"value": source.strip(), "code": check_code(written, kind, source)}
        value = self._value(written.value, written, variables)
        if kind in OWN_KINDS:
            return {"value": self._for_rule(kind, value, written)}
        judge = node["provider"] or options.get("provider")
        if kind in _RUBRICS:
            if own := options.get("rubricPrompt") or options.get("factuality"):
                raise own.unsupported("a judge's own prompt or scores", "move what it asks into the rubric")
            if not value:
                raise written.fault(f"`{kind}` has no rubric", "add a `value`")
            rubric = _RUBRICS[kind].format(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            threshold = node["threshold"].number or (0.7 if kind == "g-eval" else None)
            native = as_check({"type": "llm-rubric", "value": rubric, "threshold": threshold})
            model = self._providers.helper(judge, "text") if judge else None
            self.lacks_judge |= model is None
        else:
            threshold = node["threshold"].number
            native = as_check({"type": kind, "value": value, "threshold": threshold})
            model = None
            if kind == "similar":
                native.setdefault("threshold", 0.75)
                model = (judge and self._providers.helper(judge, "embedding")) or "text-embedding-3-large"
        return {"value": value, "native": native | ({"model": model} if model else {})}

    def _value(self, value: Any, written: Node, variables: Any) -> Any:
        if isinstance(value, list):
            return [self._value(item, written, variables) if isinstance(item, str) else item for item in value]
        if not isinstance(value, str) or not value.startswith(("file://", "package:")):
            return render(value, variables) if isinstance(value, str) else value
        if code_file(value) or not value.endswith((*DATA_FILES, ".txt", ".md")):
            raise written.unsupported(f"`{value}` as a check's value", "name a text, JSON or YAML file")
        path = self._loader.files.beside(value.removeprefix("file://"))
        return self._loader.data(path) if path.endswith(DATA_FILES) else self._loader.files.text(path).strip()

    def _for_rule(self, kind: str, value: Any, written: Node) -> Any:
        match kind, value:
            case "is-json" | "contains-json", None | "":
                return None
            case "is-json" | "contains-json", str():
                return Node(typed(Document(f"the schema of `{kind}`", value).data), written.origin).mapping
            case (("is-json" | "contains-json"), dict()) | ("equals", dict() | list()):
                return value
            case "word-count", {"min": int()} | {"max": int()} if all(type(end) is int for end in value.values()):
                return value
            case "word-count", int() | str() if str(value).isdecimal():
                return {"min": int(value), "max": int(value)}
            case "equals", str() | int() | float():
                return javascript.as_string(value)
            case "regex", str() if value:
                try:
                    javascript.run("new RegExp(output)", value)
                except javascript.Threw as error:
                    self._loader.notice(written, f"This pattern can never pass, here or in promptfoo: {error}.")
                return value
            case "contains" | "icontains" | "starts-with", str() | int() | float() if value != "":
                return javascript.as_string(value)
            case _, str() | list() if value and kind.endswith(("-any", "-all")):
                return list(map(javascript.as_string, as_check({"type": kind, "value": value})["value"]))
        raise written.fault(f"the value of this `{kind}` is empty, or of the wrong kind", "correct it, or its variable")


def _named(check: Assert, metric: Any, names: Counter[str]) -> Assert:
    fits = isinstance(metric, str) and names[metric] == 1 and re.fullmatch(r"(?!pass_rate$)\w[\w -]{0,59}", metric)
    return check.model_copy(update={"own_name": metric}) if fits else check
