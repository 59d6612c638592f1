"""A diff marks the change, and little else."""

import json

import pytest

from promptci.reports.diffs import answer_diff
from promptci.support.strings import both_ends, cut_like

LONG = " ".join(f"w{number}" for number in range(2100))
JAPANESE = "ご購入ありがとうございます。商品は到着から三十日以内であれば{}できます。ご不明な点はお問い合わせください。"
COMPACT = json.dumps({"id": 7, "tags": ["a", "b"], "state": "open", "owner": "sales", "n": 1}, separators=(",", ":"))
CHANGES = {
    "japanese": (JAPANESE.format("返品"), JAPANESE.format("交換"), ["返品"], ["交換"]),
    "json": (COMPACT, COMPACT.replace("open", "closed"), ["open"], ["closed"]),
    "long": (LONG, LONG.replace(" w900 ", " x "), ["w900"], ["x"]),
    "far apart": (LONG, LONG.replace(" w9 ", " x ").replace(" w2090 ", " y "), ["w9", "w2090"], ["x", "y"]),
    "joiner": (
        "It is in the drawer of the desk",
        "It is in the dra\u200dwer of the desk",
        ["drawer"],
        ["dra\\u200dwer"],
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_only_the_change_is_marked(name):
    before, after, removed, added = CHANGES[name]

    parts = answer_diff(before, after)

    assert [[text.strip("·") for each, text in parts if each == sign] for sign in "-+"] == [removed, added]


def test_indentation_and_a_no_break_space_can_be_seen():
    assert answer_diff("if a:\n  b\nc", "if a:\n    b\nc")[1:3] == [("-", "··b↵"), ("+", "····b↵")]
    assert ("+", "30\\xa0") in answer_diff("You have up to 30 days for it", "You have up to 30\xa0days for it")


@pytest.mark.parametrize("text", [LONG, "word " * 600, "Well … " + LONG, JAPANESE * 60], ids=range(4))
def test_a_text_is_cut_where_its_stored_copy_was(text):
    assert cut_like(kept := both_ends(text, 1500), text) == kept


def test_a_change_beside_the_cut_survives_it():
    kept = both_ends(LONG, 1500)

    assert cut_like(kept, LONG.replace(" w3 ", " a few more words ")) == kept.replace(" w3 ", " a few more words ")
    assert cut_like(kept, "Something else.") == "Something else."
