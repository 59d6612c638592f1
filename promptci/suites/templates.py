"""Sandboxed Jinja. Values are data: they are inserted, never rendered."""

from collections.abc import Mapping
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from promptci.errors import Invalid
from promptci.values import as_typed


class Templates:
    def __init__(self) -> None:
        self._environment = ImmutableSandboxedEnvironment(
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            finalize=as_typed,
            # `{#` is common in prompts, so comments get a marker that nobody can type.
            comment_start_string="\0{#",
        )
        self._compiled: dict[str, jinja2.Template] = {}

    def render(self, source: str, variables: Mapping[str, Any]) -> str:
        if not is_template(source):
            return str(source)
        try:
            if (template := self._compiled.get(source)) is None:
                template = self._compiled[source] = self._environment.from_string(source)
            return template.render(variables)
        except jinja2.TemplateSyntaxError as error:
            hint = "to send braces as they are, wrap them in `{% raw %}` and `{% endraw %}`"
            raise Invalid(f"bad template, line {error.lineno}: {error.message}", hint) from None
        except jinja2.UndefinedError as error:
            raise Invalid(f"template variable {error.message}", "set it under `vars:`") from None
        except Exception as error:
            raise Invalid(f"the template failed: {error}", "check the expressions in it") from None

    def render_data(self, value: Any, variables: Mapping[str, Any]) -> Any:
        """Render every string in a check. What holds no template comes back as the same object."""
        if isinstance(value, str):
            return self.render(value, variables) if is_template(value) else value
        if isinstance(value, list):
            return [self.render_data(item, variables) for item in value]
        if isinstance(value, dict):
            return {key: self.render_data(item, variables) for key, item in value.items()}
        return value


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text
