"""Which files are suites, and which files a suite may read."""

import hashlib
from contextlib import closing

import pytest

from promptci.suites.config import load_config
from promptci.suites.project import load_project
from promptci.suites.suite import Overrides
from promptci.support.problems import Invalid
from promptci.support.trees import CommitTree, FolderTree
from promptci.workspace.workspace import Workspace
from tests.suites.author import DEFAULTS, SUITE

WHOLE = DEFAULTS | {"tests": [{"name": "a", "vars": {"q": "hi"}}]}


def test_discovery(repo):
    for path in ("a.promptci.yml", "deep/plain.yaml", "ignored/b.promptci.yaml"):
        repo.write(path, WHOLE)
    repo.write(".gitignore", "ignored/\n")
    repo.write("dbt.yml", {"models": [{"name": "m", "tests": ["unique"]}], "tests": []})
    repo.write("promptfooconfig.yaml", {"prompts": ["hi"], "tests": [{"vars": {}}]})
    repo.write("helm.yaml", "{{- if .Values }}\n: not yaml [")
    repo.write("named.yaml", {"model": "ollama/m", "tests": [{"prompt": "hi", "assert": ["is_json"]}]})
    assert repo.promptci("check", "--json").record["suites"] == ["a.promptci.yml", "deep/plain.yaml"]
    assert repo.promptci("check", "--json", "named.yaml", "deep").record["suites"] == ["deep/plain.yaml", "named.yaml"]


@pytest.mark.parametrize("content", [b"prompt: [\ntests:\n", "prompt: hi\r\ntests: []\r\n".encode("utf-16")])
def test_a_file_that_looks_like_a_suite_is_never_passed_over(author, content):
    author.write(**WHOLE)
    author.repo.write("broken.yaml", content)
    assert "broken.yaml" in author.refusal()


@pytest.fixture
def trees(repo):
    (repo.root.parent / "outside.txt").write_text("outside")
    repo.write(".gitignore", "*.secret\n")
    repo.write("key.secret", "ignored")
    repo.write("a/b/real.txt", "inside")
    links = {
        "to_file": "a/b/real.txt",
        "to_folder": "a/b",
        "through": "to_folder/../b/real.txt",
        "up": "../outside.txt",
        "up_folder": "..",
        "absolute": repo.root / "a/b/real.txt",
        "to_ignored": "key.secret",
        "to_git": ".git/HEAD",
        "loop": "loop",
    }
    for name, target in links.items():
        (repo.root / name).symlink_to(target)
    with closing(CommitTree(repo.root, repo.commit())) as commit:
        yield FolderTree(repo.root), commit


def test_a_folder_and_a_commit_follow_the_same_links(trees):
    for tree in trees:
        assert [tree.read(path) for path in ("to_file", "to_folder/real.txt", "through")] == [b"inside"] * 3


def test_a_folder_and_a_commit_refuse_the_same_paths(trees, repo):
    outside = [
        "../outside.txt",
        "../repo/to_file",
        "up",
        "up_folder/outside.txt",
        "absolute",
        str(repo.root / "to_file"),
    ]
    refusals = dict.fromkeys(outside, "outside the repository") | {
        ".git/HEAD": "inside `.git`",
        "to_git": "inside `.git`",
        "key.secret": "ignored by git|no file",
        "to_ignored": "ignored by git|no file",
        "loop": "back to itself",
        "a": "that is a folder",
        "a/b/reel.txt": "did you mean `a/b/real.txt`",
        "a\0": "no file",
    }
    for tree in trees:
        for path, words in refusals.items():
            with pytest.raises(Invalid, match=words):
                tree.read(path)


def test_a_committed_folder_that_became_an_ignored_link_is_refused(repo):
    repo.write("data/outside.txt", "committed")
    repo.commit()
    (repo.root / "data").rename(repo.root.parent / "elsewhere")
    (repo.root / "data").symlink_to("../elsewhere")
    repo.write(".gitignore", "data\n")
    with pytest.raises(Invalid):
        FolderTree(repo.root).read("data/outside.txt")


@pytest.mark.parametrize(
    "keys",
    [
        {"system_file": ".env"},
        {"var_files": {"q": ".env"}},
        {"images": [".env"]},
        {"tools": ".env"},
        {"output_schema": ".env"},
        {"prompt": "{% include '.env' %}"},
    ],
)
def test_no_key_of_a_suite_reads_an_ignored_file(author, keys):
    author.repo.write(".gitignore", ".env\n")
    author.repo.write(".env", "A=1\n")
    author.write(tests=[{"vars": {"q": "hi"}} if "var_files" not in keys else {}], **keys)
    assert "ignored by git" in author.refusal()


@pytest.mark.parametrize(
    ("path", "content", "shared"),
    [
        ("README.md", "edited", True),
        ("part.txt", "edited", False),
        ("data/a.csv", "q\nedited\n", False),
        ("data/b.csv", None, False),
        ("data/c.csv", "q\nnew\n", False),
        ("promptci.yaml", "judge: ollama/j\n", False),
    ],
)
def test_the_base_shares_a_suite_only_if_all_behind_it_is_the_same(author, repo, path, content, shared):
    for name in ("part.txt", "data/a.csv", "data/b.csv"):
        repo.write(name, f"q\n{name}\n")
    author.write(system="{% include 'part.txt' %}", tests_file="data/*.csv")
    commit = repo.commit()
    repo.write(path, content) if content else (repo.root / path).unlink()

    def load(tree, other=None):
        return load_project([SUITE], Workspace(tree, {}, 5), load_config(tree, {}), Overrides(), other)

    head = load(FolderTree(repo.root))
    with closing(CommitTree(repo.root, commit)) as tree:
        assert (load(tree, head).suites[SUITE] is head.suites[SUITE]) == shared


def test_a_git_lfs_pointer_is_never_taken_for_the_file(author, repo):
    content = b"Say {{ q }}"
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(content).hexdigest()}\nsize 11\n"
    repo.write("p.txt", pointer)
    author.write(**WHOLE | {"prompt": None, "prompt_file": "p.txt"})
    repo.commit()
    assert "git lfs pull" in author.refusal()
    repo.write("p.txt", content)
    assert repo.compare().changes == {"a": "unchanged"}
    repo.write("p.txt", "Edited {{ q }}")
    assert repo.compare().changes == {"a": "added"}
