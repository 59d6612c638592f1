import asyncio
import os
from contextlib import ExitStack, closing

import pytest

from promptci.core.errors import Unanswered
from promptci.support.problems import Invalid
from promptci.support.trees import CommitTree, FolderTree
from promptci.workspace.worker import CodeRaised
from promptci.workspace.workspace import Workspace

SUITE = "evals/a.promptci.yaml"


@pytest.fixture
def side(repo):
    with ExitStack() as stack:

        def open_side(commit=None, timeout=20, **environ):
            tree = stack.enter_context(closing(CommitTree(repo.root, commit))) if commit else FolderTree(repo.root)
            return stack.enter_context(closing(Workspace(tree, os.environ | environ, timeout)))

        yield open_side


def test_each_side_runs_its_own_code_even_with_the_working_tree_on_the_path(repo, side):
    repo.write("evals/f.py", "from shop.words import WORD\ndef f(text): print('noise'); return text + WORD")
    repo.write("lib/shop/__init__.py", "")
    repo.write("lib/shop/words.py", "WORD = 'old'")
    commit = repo.commit()
    repo.write("lib/shop/words.py", "WORD = 'new'")

    base, head = (side(at, PYTHONPATH=str(repo.root / "lib")).function(SUITE, "f.py:f") for at in (commit, None))

    assert (base.call_now("an ", "unused"), asyncio.run(head.call("a "))) == ("an old", "a new")
    assert base.digest != head.digest
    assert repo.git("status", "--porcelain") == "M lib/shop/words.py"


@pytest.mark.parametrize(
    ("edited", "changes"),
    [("evals/lazy.py", True), ("evals/banned.txt", True), ("pkg/deep.py", True), ("evals/other.py", False)],
)
def test_the_digest_covers_what_the_file_uses_and_needs_no_checkout(repo, side, edited, changes):
    repo.write("evals/f.py", "def f():\n  import lazy, pkg\n  open('banned.txt')")
    repo.write("pkg/__init__.py", "from . import deep")
    for path in ("evals/lazy.py", "evals/banned.txt", "pkg/deep.py", "evals/other.py"):
        repo.write(path, "")
    before = repo.commit()
    repo.write(edited, "# edited")
    sides = [side(before), side(repo.commit())]
    for workspace in sides:
        workspace.checkout = lambda: pytest.fail("checked out")

    assert len({workspace.function(SUITE, "f.py:f").digest for workspace in sides}) == 1 + changes


def test_the_worker_has_no_secret(repo, side):
    repo.write("evals/f.py", "import os\nasync def f(): return dict(os.environ)")
    secret = "a-secret-0123456789"
    environ = {"OPENAI_API_KEY": secret, "INPUT_GITHUB-TOKEN": "short", "COPY": f"Bearer {secret}", "LANGUAGE": "fr"}

    seen = side(**environ).function(SUITE, "f.py:f").call_now()

    assert environ.keys() & seen.keys() == {"LANGUAGE"}


@pytest.mark.parametrize(
    ("source", "reference", "said"),
    [
        ("", "g.py:f", "there is no file `evals/g.py`"),
        ("", "f.py", "write `file.py:name`"),
        ("def score(): ...", "f.py:scor", "did you mean `score`"),
        ("def f(:", "f.py:f", "SyntaxError"),
        ("import not_installed", "f.py:f", "examples/workflows/application.yml"),
        ("import os; os._exit(4)", "f.py:f", "exited with code 4"),
    ],
)
def test_what_cannot_be_called_is_found_at_once(repo, side, source, reference, said):
    repo.write("evals/f.py", source)

    with pytest.raises(Invalid, match=said):
        side().function(SUITE, reference)


def test_a_fault_spoils_one_call_only(repo, side):
    repo.write("evals/f.py", "def f(code):\n  exec(code)\n  return 'fine'")
    function = side(timeout=0.5).function(SUITE, "f.py:f")

    with pytest.raises(CodeRaised, match=r"KeyError \(at `evals/f.py:2`\)"):
        function.call_now("{}[1]")
    with pytest.raises(Unanswered, match=r"did not finish within 0\.5 s"):
        function.call_now("while True: print('x')")
    assert function.call_now("") == "fine"


def test_json_is_validated_against_a_class(repo, side):
    repo.write("evals/f.py", "import dataclasses\n@dataclasses.dataclass\nclass Ticket:\n  id: int")
    ticket = side().function(SUITE, "f.py:Ticket")

    assert [asyncio.run(ticket.validate(text)) for text in ('{"id": 1}', "{}")] == [[], ["id: Field required"]]
