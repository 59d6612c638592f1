import pytest

SUITE = """
    model: claude-haiku-5-5
    max_tokens: 50
    system_file: system.txt
    prompt: "Ticket: {{ ticket }}"
    tests:
      - name: refund
        vars: {ticket: refund}
        assert:
          - contains: 30 days
      - name: greeting
        vars: {ticket: hello}
        assert:
          - not_contains: sorry
"""


class Shop:
    """A repository with one suite, whose model repeats its system prompt. It starts on the branch `change`."""

    def __init__(self, repo, runner):
        self.repo, self.runner = repo, runner

    def push(self, prompt=None, files=None, **pull):
        for path, content in ({"system.txt": prompt} if prompt else files or {"README.md": "Hello"}).items():
            self.repo.write(path, content)
        self.repo.commit()
        return self.runner.pull_request(**pull)

    def push_bad(self, **pull):
        return self.push("Returns for a while.", **pull)

    def push_good(self, **pull):
        return self.push("Returns within 30 days, gladly.", **pull)

    def commit_on_main(self, files):
        self.repo.git("switch", "--quiet", "main")
        for path, content in files.items():
            self.repo.write(path, content)
        commit = self.repo.commit()
        self.repo.git("switch", "--quiet", "change")
        return commit


@pytest.fixture
def shop(repo, provider, runner):
    provider.answer = lambda call: call.texts[0]
    repo.write("support.promptci.yaml", SUITE)
    repo.write("system.txt", "Returns within 30 days.")
    repo.commit()
    repo.git("switch", "--quiet", "--create", "change")
    return Shop(repo, runner)
