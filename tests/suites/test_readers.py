"""A new file format is one reader: nothing else has to know it."""

import pytest

from promptci.suites import description as described
from promptci.suites import discovery, readers
from promptci.suites.description import Description, Prompt, Settings, Written
from promptci.suites.origins import Line


class Quiz:
    """A model on the first line, a prompt on the second, then `name | question | check | value` on each."""

    def owns(self, tree, path):
        return path.endswith(".quiz")

    def read(self, path, files, log):
        model, prompt, *rows = files.read_text(path).splitlines()
        settings = Settings(models=Written([model], Line(path, 1)), target=Prompt(Written(prompt, Line(path, 2))))
        tests = []
        for number, row in enumerate(rows, 3):
            name, question, check, value = row.split(" | ")
            origin = Line(path, number)
            checks = [Written({check: value}, origin)]
            tests.append(described.Test(name=name, origin=origin, vars={"q": question}, checks=checks))
        return Description(origin=Line(path, 1), settings=settings, tests=tests)


@pytest.fixture(autouse=True)
def _quiz(monkeypatch):
    for module in (readers, discovery):
        monkeypatch.setattr(module, "READERS", [Quiz(), *readers.READERS[-1:]])


def test_a_reader_of_another_format_gives_working_cases_and_placed_errors(author, repo):
    author.write(tests=[{"name": "yaml", "vars": {"q": "hi"}}])
    repo.write("promptci.yaml", {"suites": "*.quiz"})
    repo.write("a.quiz", "ollama/m\nSay {{ q }}\nright | red | contains | {{ q }}\nwrong | tan | contains | blue\n")
    assert author.run().statuses == {"yaml": "passed", "right": "passed", "wrong": "failed"}
    assert author.prompts() == ["Say red", "Say tan", "hi"]

    repo.write("a.quiz", "ollama/m\nSay {{ q | }}\nfine | red | contains | red\ntypo | red | contians | red\n")
    report = author.refusal()
    assert "a.quiz:2:1: error: bad template" in report
    assert "a.quiz:4:1: error: unknown check `contians`" in report
