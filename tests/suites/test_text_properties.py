"""Text that Python wrote is read back as Python meant it."""

import json

from hypothesis import given
from hypothesis import strategies as st

from promptci.suites.formatting import compile_format
from promptci.support.lists import list_in

TEXT = st.text("ab '\"\\,[]{}\né")


@given(st.lists(TEXT))
def test_a_list_reads_back_as_json_python_and_numpy_write_it(items):
    numpy = "[" + "\n ".join(map(repr, items)) + "]"
    assert [list_in(text) for text in (json.dumps(items), repr(items), numpy)] == [items] * 3


@given(st.lists(st.sampled_from(["{{", "}}", "{q}", "{q!r}", "{q:>6}", "{n:.1f}", "{d[k]}", "x", "\n"])), TEXT)
def test_a_format_string_gives_what_python_gives(parts, value):
    template, variables = "".join(parts), {"q": value, "n": 1.25, "d": {"k": value}}
    assert compile_format(template)[0](variables) == template.format(**variables)
