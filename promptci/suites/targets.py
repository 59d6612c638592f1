"""From each kind of target in a description to the targets of a test's cases."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, assert_never

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.case import Source, Target
from promptci.core.request import DEFAULT_MAX_TOKENS, Message, Model, Prompt
from promptci.providers.settings import unsupported_settings
from promptci.providers.translate import build_request
from promptci.suites import description
from promptci.suites.conversation import Conversation, read_images
from promptci.suites.files import Files
from promptci.suites.origins import InvalidAt, Origin, blamed_on
from promptci.suites.programs import Programs
from promptci.suites.rendering import Render, Variables
from promptci.suites.templates import Templates
from promptci.support.problems import Invalid
from promptci.support.strings import as_text
from promptci.targets.dialogue import DEFAULT_MAX_STEPS, Dialogue, ToolResult
from promptci.targets.program import Program
from promptci.targets.prompt import PromptTarget
from promptci.targets.prompt_function import build_prompt
from promptci.workspace.worker import Function
from promptci.workspace.workspace import Workspace

Sources = tuple[Source, ...]
Made = tuple[list[tuple[Model | None, Target]], Sources]
"""A test's target for each model, and the pieces of prompt that are known only after rendering, such as includes."""
MakeTargets = Callable[["Effective", Variables], Made]


def _no_target(settings: "Effective", variables: Variables) -> Made:
    raise Invalid("there is no prompt", "add `prompt:`, `prompt_file:` or `messages:`")


class Effective(Struct, frozen=True, kw_only=True):
    """The settings in effect for a test, checked and compiled. Tests that override nothing share the suite's."""

    make_targets: MakeTargets = _no_target
    system: Render | None = None
    images: list[str] = []
    tools: tuple[description.ToolWithResult, ...] = ()
    tool_choice: str | None = None
    max_steps: int = DEFAULT_MAX_STEPS
    turn_checks: Sequence[Sequence[description.Written[Any]]] = ()
    output_schema: dict[str, Any] | None = None
    max_tokens: int | None = None
    params: dict[str, Any] = {}
    models: tuple[Model, ...] = ()
    judge: Model | None = None
    samples: int = 1
    min_pass: int = 1
    allow_truncated: bool = False
    sources: Sources = ()
    suite_origin: Origin
    params_origin: Origin | None = None
    valid: bool = True
    """False if a fault in any of them was reported."""


class Targets:
    def __init__(self, workspace: Workspace, files: Files, templates: Templates, notice: Callable[[str], None]) -> None:
        self._workspace = workspace
        self._files = files
        self._templates = templates
        self._notice = notice
        self.programs = Programs(workspace, files.suite, templates)
        self.used_code = False
        """Whether any target so far depends on the user's code."""

    def prepare(self, kind: description.TargetKind) -> tuple[MakeTargets, Source | None]:
        """Does the work that needs no test's variables. Also gives the piece to show in the prompt diff."""
        match kind:
            case description.Rendered(template, _, own_program):
                make = self.prepare(own_program)[0] if own_program else None
                return partial(self._from_rendered, kind, make), template.source("prompt")
            case description.Prompt(template):
                source = template.source("prompt")
                with blamed_on(template.origin):
                    if not template.value.strip():
                        raise Invalid(f"the prompt in `{source.path}` is empty", "write the message to send")
                    return partial(
                        self._from_text, self._templates.compile_prompt(template.value, template.file)
                    ), source
            case description.Messages(turns):
                with blamed_on(turns.origin):
                    conversation = Conversation(turns.value, self._templates, self._files)
                return partial(self._from_conversation, conversation), turns.source("prompt")
            case description.UserTurns(templates):
                with blamed_on(templates.origin):
                    renders = [self._templates.compile_prompt(text, None) for text in templates.value]
                return partial(self._from_turns, renders), templates.source("prompt")
            case description.PromptFunction(reference):
                self.used_code = True
                with blamed_on(reference.origin):
                    function = self._workspace.function(self._files.suite, reference.value)
                return partial(self._from_function, function), None
            case description.Program():
                self.used_code = True
                with blamed_on(kind.origin):
                    program = self.programs.find(kind)
                return partial(self._from_program, program), program.source
            case _:
                assert_never(kind)

    def _from_rendered(
        self, kind: description.Rendered, program: MakeTargets | None, settings: Effective, variables: Variables
    ) -> Made:
        if program:
            return program(settings, kind.content)[0], kind.sources
        if isinstance(kind.content, str):
            from promptci.targets.promptfoo import Echo

            return [(None, Echo(kind.content))], kind.sources
        conversation = Conversation([description.History("prompt")], self._templates, self._files)
        system, messages = conversation.render({"prompt": kind.content})
        return self._for_each_model(system, messages, kind.sources, settings, variables)

    def _from_text(self, render: Render, settings: Effective, variables: Variables) -> Made:
        system = self._system(settings, variables)
        return self._for_each_model(system, (Message("user", render(variables)),), (), settings, variables)

    def _from_conversation(self, conversation: Conversation, settings: Effective, variables: Variables) -> Made:
        system = self._system(settings, variables)
        system_turn, messages = conversation.render(variables)
        if system and system_turn is not None:
            raise Invalid("both `system` and a system turn are set", "keep one")
        return self._for_each_model(system or system_turn, messages, (), settings, variables)

    def _from_turns(self, renders: list[Render], settings: Effective, variables: Variables) -> Made:
        system = self._system(settings, variables)
        first, *later = (render(variables) for render in renders)
        return self._for_each_model(system, (Message("user", first),), (), settings, variables, tuple(later))

    def _from_function(self, function: Function, settings: Effective, variables: Variables) -> Made:
        system = self._system(settings, variables)
        built = build_prompt(function, variables)
        return self._for_each_model(built.system or system, built.messages, built.sources, settings, variables)

    def _from_program(self, program: Program, settings: Effective, variables: Variables) -> Made:
        return [(None, program.target(variables, settings.max_tokens))], ()

    def _system(self, settings: Effective, variables: Variables) -> str | None:
        """A prompt's rendering starts here, so files that were included earlier are not part of it."""
        self._templates.included.clear()
        return settings.system(variables) if settings.system else None

    def _for_each_model(
        self,
        system: str | None,
        messages: tuple[Message, ...],
        sources: Sources,
        settings: Effective,
        variables: Variables,
        later: tuple[str, ...] = (),
    ) -> Made:
        returning = (tool for tool in settings.tools if tool.returns is not None)
        results: dict[str, ToolResult] = {
            tool.name: as_text(self._templates.render_data(tool.returns, variables)) for tool in returning
        }
        for tool in (tool for tool in settings.tools if tool.files):
            results[tool.name] = {name: file.value for name, file in tool.files.items()}
            sources += tuple(file.source(f"file {name}") for name, file in tool.files.items())
        if settings.images:
            last = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
            added = read_images(self._templates.render_data(settings.images, variables), self._files)
            with_images = replace(messages[last], images=messages[last].images + added)
            messages = (*messages[:last], with_images, *messages[last + 1 :])
        prompt = Prompt(
            messages=messages,
            system=system,
            max_tokens=settings.max_tokens or DEFAULT_MAX_TOKENS,
            params=settings.params,
            tools=settings.tools,
            tool_choice=settings.tool_choice,
            output_schema=settings.output_schema,
        )
        if included := self._templates.included:
            sources += tuple(Source(path, path, 1, self._files.template(path)) for path in dict.fromkeys(included))
        if not settings.models:
            hint = "add `model:` to the suite or to promptci.yaml, or pass --model"
            raise InvalidAt(settings.suite_origin, "no model is set", hint, ("model",))
        targets = [self._prompt_target(model, prompt, settings) for model in settings.models]
        if later or results or any(settings.turn_checks):
            rest = later, results, settings.max_steps, self._workspace.redactor
            targets = [Dialogue(prompt, target.request, *rest) for target in targets]
        return list(zip(settings.models, targets, strict=True)), sources

    def _prompt_target(self, model: Model, prompt: Prompt, settings: Effective) -> PromptTarget:
        for setting in unsupported_settings(model, prompt):
            self._notice(f"{model.id} does not take this `{setting}`, so it is left out.")
        try:
            return PromptTarget(prompt, build_request(model, prompt))
        except Invalid as fault:
            if not prompt.params:
                raise
            origin = settings.params_origin or settings.suite_origin
            raise InvalidAt(origin, fault.message, fault.hint, fault.at) from None
