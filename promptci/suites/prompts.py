"""Render a recipe with one test's variables."""

from msgspec.structs import replace

from promptci.errors import Invalid
from promptci.request import Message, Prompt
from promptci.suites.conversation import Conversation, read_images
from promptci.suites.files import Files
from promptci.suites.recipe import Recipe
from promptci.suites.templates import Templates, Variables


def render_prompt(recipe: Recipe, variables: Variables, templates: Templates, files: Files) -> Prompt:
    system = recipe.system(variables) if recipe.system else None
    if isinstance(recipe.ask, Conversation):
        own_system, messages = recipe.ask.render(variables)
        if system and own_system is not None:
            raise Invalid("both `system` and a system turn are set", "keep one")
        system = system or own_system
    elif recipe.ask:
        messages = (Message("user", recipe.ask(variables)),)
    else:
        raise Invalid("there is no prompt", "add `prompt:`, `prompt_file:` or `messages:`")
    if recipe.images:
        last = max(index for index, message in enumerate(messages) if message.role == "user")
        images = messages[last].images + read_images(templates.render_data(recipe.images, variables), files)
        messages = (*messages[:last], replace(messages[last], images=images), *messages[last + 1 :])
    return Prompt(
        messages=messages,
        system=system,
        max_tokens=recipe.max_tokens,
        params=recipe.params,
        tools=recipe.tools,
        tool_choice=recipe.tool_choice,
        output_schema=recipe.output_schema,
    )
