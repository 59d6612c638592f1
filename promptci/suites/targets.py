"""The thing that each case tests: a recipe, filled in with one test's variables."""

from collections.abc import Callable

from msgspec.structs import replace

from promptci.core.case import Source, Target
from promptci.core.request import DEFAULT_MAX_TOKENS, Message, Model, Prompt
from promptci.providers.settings import unsupported_settings
from promptci.providers.translate import build_request
from promptci.suites.conversation import Conversation, read_images
from promptci.suites.files import Files
from promptci.suites.recipe import Recipe
from promptci.suites.rendering import Variables
from promptci.suites.templates import Templates
from promptci.support.problems import Invalid
from promptci.targets.command import Program
from promptci.targets.prompt import PromptTarget
from promptci.targets.prompt_function import build_prompt
from promptci.workspace.worker import Function

Sources = tuple[Source, ...]


class Targets:
    def __init__(self, files: Files, templates: Templates, notice: Callable[[str], None]) -> None:
        self._files = files
        self._templates = templates
        self._notice = notice
        self.used_code = False
        """Whether a program or a prompt function is behind any target so far."""

    def of(self, recipe: Recipe, variables: Variables) -> tuple[list[tuple[Model | None, Target]], Sources]:
        """A target for each model, and the pieces of prompt that only rendering brings to light. Raises `Invalid`."""
        self.used_code |= isinstance(recipe.ask, (Program, Function))
        if isinstance(recipe.ask, Program):
            return [(None, recipe.ask.target(variables, recipe.max_tokens))], ()
        included = self._templates.included
        included.clear()
        prompt, sources = self._prompt(recipe, variables)
        if included:
            sources += tuple(Source(path, path, 1, self._files.template(path)) for path in dict.fromkeys(included))
        if not recipe.models:
            hint = "add `model:` to the suite or to promptci.yaml, or pass --model"
            raise Invalid("no model is set", hint, ("model",))
        return [(model, self._prompt_target(model, prompt)) for model in recipe.models], sources

    def _prompt(self, recipe: Recipe, variables: Variables) -> tuple[Prompt, Sources]:
        system = recipe.system(variables) if recipe.system else None
        sources: Sources = ()
        if isinstance(recipe.ask, Conversation):
            own_system, messages = recipe.ask.render(variables)
            if system and own_system is not None:
                raise Invalid("both `system` and a system turn are set", "keep one")
            system = system or own_system
        elif isinstance(recipe.ask, Function):
            built = build_prompt(recipe.ask, variables)
            system, messages, sources = built.system or system, built.messages, built.sources
        elif callable(recipe.ask):
            messages = (Message("user", recipe.ask(variables)),)
        else:
            raise Invalid("there is no prompt", "add `prompt:`, `prompt_file:` or `messages:`")
        if recipe.images:
            last = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
            added = read_images(self._templates.render_data(recipe.images, variables), self._files)
            messages = (
                *messages[:last],
                replace(messages[last], images=messages[last].images + added),
                *messages[last + 1 :],
            )
        prompt = Prompt(
            messages=messages,
            system=system,
            max_tokens=recipe.max_tokens or DEFAULT_MAX_TOKENS,
            params=recipe.params,
            tools=recipe.tools,
            tool_choice=recipe.tool_choice,
            output_schema=recipe.output_schema,
        )
        return prompt, sources

    def _prompt_target(self, model: Model, prompt: Prompt) -> PromptTarget:
        for setting in unsupported_settings(model, prompt):
            self._notice(f"{model.id} does not take this `{setting}`, so it is left out.")
        try:
            return PromptTarget(prompt, build_request(model, prompt))
        except Invalid as fault:
            raise Invalid(fault.message, fault.hint, ("params", *fault.at) if prompt.params else ()) from None
