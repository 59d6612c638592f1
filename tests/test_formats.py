"""What the first release stored must keep its meaning. A sample in `formats/` is never edited, only added."""

import json
import shutil

import msgspec
import pytest

from promptci.calls.recording import Line
from promptci.calls.spending import Entry
from promptci.checks.stored.ratings import Rating, prompt_version
from promptci.core.record import Record
from promptci.drift.baseline import Baseline
from promptci.evaluation.pairing import fingerprint
from promptci.github.state import Charge, State, read_body
from promptci.suites.config import load_config
from promptci.suites.project import load_project
from promptci.suites.suite import Overrides
from promptci.support.trees import FolderTree
from promptci.workspace.workspace import Workspace
from tests.repo import PROJECT

FORMATS = PROJECT / "tests/formats"


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, member in members for leaf in leaves(member, (*path, key))}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("record-1.json", Record),
        ("full-record-1.json", Record),
        ("baseline-1.json", Baseline),
        ("baseline-2.json", Baseline),
        ("recording-1.jsonl", Line),
        ("spend-1.jsonl", Entry),
        ("ratings-1.jsonl", Rating),
    ],
)
def test_no_field_of_a_sample_is_lost(name, kind):
    """Readers skip the keys that they do not know, so a renamed field would vanish without an error."""
    content = (FORMATS / name).read_bytes()

    for text in content.splitlines() if name.endswith(".jsonl") else [content]:
        read = json.loads(msgspec.json.encode(msgspec.json.decode(text, type=kind)))
        assert leaves(json.loads(text)) - leaves(read) == set()


def test_no_field_of_the_ledger_is_lost():
    state, report = read_body("default", (FORMATS / "ledger-1.md").read_text(encoding="utf-8"))

    assert state == State(101, Charge(1000, 0.125), {"5f0c2a9e41b7": Charge(2000, 0.125)})
    assert report == "### ✅ No regressions in 2 cases\n"


def digests_in(folder):
    tree = FolderTree(folder)
    project = load_project(
        ["requests.yaml", "checks.yaml"], Workspace(tree, {}, 30), load_config(tree, {}), Overrides()
    )
    assert not project.problems
    found = {}
    for case in project.cases:
        found[f"{case.name} on {case.model_id}"] = {
            "request": case.target.digest,
            "fingerprint": fingerprint(case),
            "rated prompt": prompt_version(case.model, case.target),
            **{check.label: [check.identity, check.digest] for check in case.assertions},
        }
    return found


def test_every_kind_of_request_and_check_keeps_its_digest(tmp_path):
    """A change here makes users' recordings, caches, baselines and ratings miss."""
    folder = shutil.copytree(FORMATS / "digests-1", tmp_path / "project")

    assert digests_in(folder) == json.loads((folder / "digests.json").read_bytes())
