"""The settings in effect for a test: its own, over its suite's, over promptci.yaml's."""

import json
from functools import cache
from typing import Any

from msgspec.structs import replace

from promptci.core.case import Source
from promptci.suites.config import Config
from promptci.suites.description import Description, Settings, UserTurns
from promptci.suites.origins import InvalidAt, Origin, blamed_on
from promptci.suites.problem_log import ProblemLog
from promptci.suites.targets import Effective, Targets
from promptci.suites.templates import Templates
from promptci.support.problems import Invalid, suggest

Changes = dict[str, Any]
"""New values for fields of `Effective`. Under `source` is a piece of prompt, to replace the one with its role."""


class SettingsResolver:
    def __init__(
        self,
        templates: Templates,
        targets: Targets,
        config: Config,
        forced_model: str | None,
        log: ProblemLog,
        suite: Description,
    ) -> None:
        self._templates = templates
        self._targets = targets
        self._config = config
        self._forced_model = forced_model
        self._log = log
        self._judge = config.judge or suite.judge
        self.model = cache(lambda model_id: suite.find_model(model_id, config.endpoints))

    def defaults(self, suite: Origin) -> Effective:
        model, judge = self._forced_model or self._config.model, self._judge
        return Effective(
            models=(self.model(model),) if model else (),
            judge=self.model(judge) if judge else None,
            suite_origin=suite,
        )

    def apply(self, own: Settings, settings: Effective) -> Effective:
        """`own` laid over `settings`. Each step is tried, so that every fault is reported."""
        steps = (self._system, self._target, self._tools, self._schema, self._request)
        for step in (*steps, self._models, self._grading):
            try:
                changes = step(own, settings)
            except Invalid as fault:
                self._log.report(fault, settings.suite_origin)
                changes = {"valid": False}
            if source := changes.pop("source", None):
                changes["sources"] = (*(other for other in settings.sources if other.role != source.role), source)
            settings = replace(settings, **changes) if changes else settings
        return replace(settings, valid=False) if own.incomplete else settings

    def _system(self, own: Settings, inherited: Effective) -> Changes:
        if own.system is None:
            return {}
        with blamed_on(own.system.origin):
            render = self._templates.compile_prompt(own.system.value, own.system.file)
        return {"system": render, "source": own.system.source("system")}

    def _target(self, own: Settings, inherited: Effective) -> Changes:
        changes: Changes = {} if own.images is None else {"images": own.images}
        changes |= {"max_steps": own.max_steps} if own.max_steps else {}
        if own.target is not None:
            changes["turn_checks"] = own.target.checks if isinstance(own.target, UserTurns) else ()
            changes["make_targets"], changes["source"] = self._targets.prepare(own.target)
        return changes

    def _tools(self, own: Settings, inherited: Effective) -> Changes:
        changes: Changes = {"tools": own.tools.value, "source": own.tools.source("tools")} if own.tools else {}
        written = own.tool_choice if own.tool_choice and own.tool_choice.value else own.tools
        if written is None:
            return {}
        names = [tool.name for tool in changes.get("tools", inherited.tools)]
        own_choice = own.tool_choice.value if own.tool_choice else None
        choice = changes["tool_choice"] = own_choice or (inherited.tool_choice if names else None)
        choices = ["auto", "required", "none", *names] if names else []
        # If the reader left out bad tools, the choice may well name one of them.
        if choice and choice not in choices and not own.incomplete:
            hint = suggest(choice, choices) or "add `tools:` beside it"
            raise InvalidAt(written.origin, f"`tool_choice` is `{choice}`, and there is no such tool", hint)
        return changes

    def _schema(self, own: Settings, inherited: Effective) -> Changes:
        schema = own.output_schema
        return {"output_schema": schema.value, "source": schema.source("output_schema")} if schema else {}

    def _request(self, own: Settings, inherited: Effective) -> Changes:
        first = own.max_tokens or own.temperature or own.params or own.tool_choice
        if first is None:
            return {}
        temperature = {"temperature": own.temperature.value} if own.temperature else {}
        params = inherited.params | temperature | (own.params.value if own.params else {})
        max_tokens = own.max_tokens.value if own.max_tokens else inherited.max_tokens
        shown = {"max_tokens": max_tokens, "tool_choice": inherited.tool_choice, **params}
        text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in shown.items() if value is not None)
        return {
            "max_tokens": max_tokens,
            "params": params,
            "params_origin": own.params.origin if own.params else inherited.params_origin,
            "source": Source("settings", first.origin.path, first.origin.line, text),
        }

    def _models(self, own: Settings, inherited: Effective) -> Changes:
        changes: Changes = {}
        if own.models and not self._forced_model:
            with blamed_on(own.models.origin):
                if not own.models.value:
                    raise Invalid("`models` is empty", "list at least one")
                changes["models"] = tuple(map(self.model, dict.fromkeys(own.models.value)))
        if own.judge:
            with blamed_on(own.judge.origin):
                changes["judge"] = self.model(own.judge.value)
        return changes

    def _grading(self, own: Settings, inherited: Effective) -> Changes:
        changes: Changes = {} if own.allow_truncated is None else {"allow_truncated": own.allow_truncated}
        if own.samples or own.min_pass:
            samples = own.samples or inherited.samples
            if own.min_pass and own.min_pass.value > samples:
                raise InvalidAt(own.min_pass.origin, "`min_pass` is more than `samples`", "raise `samples`")
            changes |= {"samples": samples, "min_pass": own.min_pass.value if own.min_pass else samples}
        return changes
