"""`promptci accept`. The model repeats the question, and a test fails if that holds `bad`."""

import pytest

from tests.fakes.provider import http_error

SUITE = "a.promptci.yaml"
TOP = 'model: claude-haiku-5-5\nprompt: "{{ q }}"\nassert: [not_contains: bad]\n'


def accepted(repo, path, before, *flags, encoding="utf-8"):
    """The file afterwards. The run that was red has to be green by then."""
    repo.write(SUITE, f"{TOP}tests_file: {path}\n")
    repo.write(path, ((TOP if path == SUITE else "") + before).encode(encoding))
    assert repo.run().code == 1

    result = repo.promptci("accept", *(flags or ("--reason", "why")))

    assert result.code == 0, result.output
    assert repo.run().code == 0
    return (repo.root / path).read_bytes().decode(encoding).removeprefix(TOP)


@pytest.mark.parametrize(
    ("path", "marked"),
    [
        # What is between « and » is added, and what is between ⟦ and ⟧ is taken out.
        (SUITE, 'tests:\n# é😀\n- name: a  # x\n«  known_failure: "why"\n»  vars: {q: bad}\n\n- vars:   {q: ok}'),
        (SUITE, 'tests:\r\n  - «known_failure: "why"\r\n    »vars:\r\n      q: |\r\n        bad\r\n'),
        (SUITE, 'tests:\n  - vars: {q: bad}«\n    known_failure: "why"»'),
        (SUITE, 'tests: [{vars: {q: ok}}, { «known_failure: "why", »vars: {q: bad}}]\n'),
        (SUITE, 'tests:\n- {vars: {q: bad}, known_failure: ⟦no⟧«"why"»}\n- known_failure:« "why"»\n  vars: {q: bad2}'),
        (SUITE, 'tests:\n- vars: {q: bad}\n  known_failure: old\n- «known_failure: "why"\n  »vars:\n    q: bad2\n'),
        ("r.csv", '\ufeffq,n«,known_failure»\r\n"ok\r\n""so""",1«,»\r\n\r\nbad,"2"«,why»\r\n5" ok,3«,»'),
        ("r.csv", "Tickets;;\n;;\nq;n«;known_failure»;\nbad;1«;why»;\n;;\nok;«;»\n"),
        ("r.csv", 'n, q«, known_failure»\n1, "a, bad"«, why»\n'),
        ("r.csv", "q«,known_failure»\nbad«,why»\nq«,known_failure»\nok«,»\nbad«,why»\n"),
        ("r.tsv", "Known failure\tq\n⟦no⟧«why»\tbad\n\tok\nold\tbad2\n«why»\tbad3\n"),
        ("r.jsonl", '{"q":"ok"}\r\n\r\n {«"known_failure": "why", »"q":"bad \\ud83d\\ude00 \\\\u"}\r\n'),
        ("r.json", '[\n {"q": "ok"},\n {\n  «"known_failure": "why", »"q": "bad"\n }\n]'),
        ("r.yaml", '- q: ok\n- q: bad\n«  known_failure: "why"\n»'),
        ("r.jsonl", '{"vars": {"q": "bad"},\t"known_failure": ⟦null⟧«"why"»}'),
    ],
)
def test_no_other_byte_changes(repo, provider, path, marked):
    def without(opening, closing):
        kept = "".join(part.rpartition(closing)[2] for part in marked.split(opening))
        return kept.translate(str.maketrans("", "", "«»⟦⟧"))

    assert accepted(repo, path, without("«", "»")) == without("⟦", "⟧")


@pytest.mark.parametrize("path", [SUITE, "r.csv", "r.jsonl"])
def test_any_reason_reads_back(repo, provider, path):
    reason = 'He said: "no, #1" {{ é }}\nand left'
    files = {SUITE: "tests:\n- vars: {q: bad}\n", "r.csv": "q\nbad\n", "r.jsonl": '{"q": "bad"}'}

    accepted(repo, path, files[path], "--reason", reason)

    assert [case["known_failure"] for case in repo.run().record["cases"]] == [reason]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_table_from_excel_keeps_its_encoding(repo, provider, encoding):
    after = accepted(repo, "r.csv", "q\r\nbad café\r\n", encoding=encoding)

    assert after == "q,known_failure\r\nbad café,why\r\n"


def test_the_default_reason_names_the_check_and_a_second_time_changes_nothing(repo, provider):
    after = accepted(repo, "r.csv", "q\nbad\n", SUITE)

    assert after == "q,known_failure\nbad,fails not_contains: bad\n"
    assert "nothing was marked" in repo.promptci("accept").stdout
    assert repo.read("r.csv") == after


def test_with_a_base_only_what_the_change_broke_is_marked(repo, provider):
    repo.write(SUITE, f"{TOP}tests_file: r.csv\n")
    repo.write("r.csv", "name,q\na,bad\nb,ok\n")
    repo.commit()
    repo.edit("r.csv", "ok", "bad too")

    assert repo.promptci("accept", "--base", "main", "--reason", "why").code == 0

    assert repo.read("r.csv") == "name,q,known_failure\na,bad,\nb,bad too,why\n"
    assert repo.compare().code == 0


def test_a_mark_that_would_spread_to_another_test_is_not_written(repo, provider):
    text = TOP + "tests:\n- &first\n  name: a\n  vars: {q: bad}\n- {<<: *first, name: b, vars: {q: ok}}\n"
    repo.write(SUITE, text)

    result = repo.promptci("accept")

    assert (result.code, repo.read(SUITE)) == (2, text)
    assert "anchor" in result.stderr


def test_an_error_is_not_accepted(repo, provider):
    provider.answer = lambda call: http_error(401)
    repo.write(SUITE, text := TOP + "tests:\n- vars: {q: bad}\n")

    assert (repo.promptci("accept").code, repo.read(SUITE)) == (3, text)
