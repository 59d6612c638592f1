"""The thing that each case tests: a prompt, a prompt function or a program."""

from collections.abc import Callable

from promptci.case import Target
from promptci.errors import Invalid
from promptci.providers.settings import unsupported_settings
from promptci.providers.translate import build_request
from promptci.request import Model, Prompt
from promptci.suites.files import Files
from promptci.suites.prompts import render_prompt
from promptci.suites.recipe import Recipe
from promptci.suites.templates import Templates, Variables
from promptci.targets.prompt import PromptTarget


class Targets:
    def __init__(self, files: Files, templates: Templates, notice: Callable[[str], None]) -> None:
        self._files = files
        self._templates = templates
        self._notice = notice

    def of(self, recipe: Recipe, variables: Variables) -> list[tuple[Model | None, Target]]:
        """One for each model. Raises `Invalid`."""
        prompt = render_prompt(recipe, variables, self._templates, self._files)
        if not recipe.models:
            hint = "add `model:` to the suite or to promptci.yaml, or pass --model"
            raise Invalid("no model is set", hint, ("model",))
        return [(model, self._prompt_target(model, prompt)) for model in recipe.models]

    def _prompt_target(self, model: Model, prompt: Prompt) -> PromptTarget:
        for setting in unsupported_settings(model, prompt):
            self._notice(f"{model.id} does not take this `{setting}`, so it is left out.")
        try:
            return PromptTarget(prompt, build_request(model, prompt))
        except Invalid as fault:
            raise Invalid(fault.message, fault.hint, ("params", *fault.at) if prompt.params else ()) from None
