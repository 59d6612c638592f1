"""Someone who writes one suite and runs it."""

import base64

SUITE = "s.promptci.yaml"
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
DEFAULTS = {"model": "ollama/m", "prompt": "{{ q }}", "assert": [{"not_contains": "never said"}]}


class Author:
    def __init__(self, repo, provider):
        self.repo = repo
        self.provider = provider

    def write(self, text=None, **keys):
        """The suite as text, or as keys laid over the defaults. None removes a key."""
        suite = {key: value for key, value in (DEFAULTS | keys).items() if value is not None}
        self.repo.write(SUITE, suite if text is None else text)

    def run(self, *arguments, **options):
        self.provider.calls.clear()
        result = self.repo.run("--no-cache", "--concurrency", 1, *arguments, **options)
        assert result.code in (0, 1), result.output
        return result

    def prompts(self):
        """What reached the model, sorted."""
        self.run()
        return sorted(call.prompt for call in self.provider.calls)

    def body(self, *arguments, **options):
        self.run(*arguments, **options)
        (call,) = self.provider.calls
        return call.body

    def refusal(self, *arguments):
        """The report of a run that must stop before any call."""
        self.provider.calls.clear()
        result = self.repo.promptci("run", *arguments)
        assert (result.code, self.provider.calls) == (2, []), result.output
        return result.stderr
