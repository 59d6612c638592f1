import pytest

CLEAN = 'name,user_text,expected\na,"Hi, {""n"": 1}",007\nb,"two\nlines é",1.10\n'
ROWS = {
    "a": {"name": "a", "user_text": 'Hi, {"n": 1}', "expected": "007"},
    "b": {"name": "b", "user_text": "two\nlines é", "expected": "1.10"},
}
SEMICOLONS = 'name;user_text;expected\na;"Hi, {""n"": 1}";007\nb;"two\nlines é";1.10\n'
LINES = (
    '{"name": "a", "user_text": "Hi, {\\"n\\": 1}", "expected": "007"}\n'
    '{"name": "b", "user_text": "two\\nlines \\u00e9", "expected": 1.10}\n'
)


@pytest.fixture
def dataset(author):
    def write(content, name="rows.csv", **keys):
        author.repo.write(name, content if isinstance(content, bytes) else content.encode())
        author.write(**{"prompt": "{{ user_text }}", "tests_file": name} | keys)

    return write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.csv", CLEAN),
        ("rows.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("rows.csv", CLEAN.replace("\n", "\r").rstrip()),
        ("rows.csv", SEMICOLONS),
        ("rows.csv", "sep=;\n" + SEMICOLONS),
        ("rows.tsv", SEMICOLONS.replace(";", "\t")),
        ("rows.csv", CLEAN.replace("name,user_text,expected", "Name , User Text,EXPECTED")),
        ("rows.csv", SEMICOLONS.replace(";", ", ")),
        ("rows.csv", "\n" + CLEAN.replace("007\n", "007\n\n,,\n") + " \n"),
        ("rows.csv", "Support tickets, March\nExported,today,by us\n\n" + CLEAN),
        ("rows.csv", "Support tickets, March;;\n" + SEMICOLONS),
        ("rows.csv", CLEAN.replace("expected\n", "expected,,\n").replace("007\n", "007,,\n")),
        ("rows.csv", "," + CLEAN.replace("\na,", "\n0,a,").replace("\nb,", "\n1,b,")),
        ("rows.jsonl", LINES),
        ("rows.jsonl", "\ufeff\n" + LINES.replace("\n", " \r\n\r\n")),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(author, dataset, name, content):
    dataset(content, name)
    assert {name: case["vars"] for name, case in author.run().cases.items()} == ROWS


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("rows.csv", "name,user_text\na,Hi, you\n", ["rows.csv:2", "3 cells", "quotes"]),
        ("rows.csv", "user_text\nHi, you\nBye, now\n", ["rows.csv:2", "2 cells"]),
        ("rows.csv", "name,user_text\na,x\nend of report\n", ["rows.csv:3", "1 cell"]),
        ("rows.csv", 'name,user_text\na,"open\nb,x\n', ["rows.csv:2", "never closes"]),
        ("rows.csv", 'name,user_text\na,"Hi" she said\n', ["rows.csv:2", "double each quote"]),
        ("rows.csv", "user_text,User Text\na,b\n", ["two columns are named `user_text`"]),
        ("rows.csv", "name,user_text\na,x\na,y\n", ["rows.csv:3", "two tests are named `a`"]),
        ("rows.csv", "name,user_txt\na,x\nb,y\n", ["rows.csv:2", "`user_text` is not set", "`user_txt`?"]),
        ("rows.csv", "user_text,assert\nx,is_json\n", ["rename the column"]),
        ("rows.csv", "name,user_text\n", ["has no rows"]),
        ("rows.csv", "", ["is empty"]),
        ("rows.csv", CLEAN.encode("cp1252"), ["not UTF-8 text (line 4)", "save it again"]),
        ("rows.csv", CLEAN.encode("utf-16"), ["not UTF-8"]),
        ("rows.csv", "user_text\nx\n".encode("utf-16-le"), ["UTF-16"]),
        ("rows.xlsx", "PK", ["save it as CSV"]),
        ("rows.jsonl", '{"user_text": "a"}\n{"user_text": b}\n', ["rows.jsonl:2", "not valid JSON"]),
        ("rows.jsonl", '[\n {"user_text": "a"}\n]\n', ["one whole object on each line"]),
        ("rows.jsonl", '{"user_text": "a", "user_text": "b"}\n', ["appears twice"]),
        ("rows.jsonl", '{"user_text": "\\ud83d"}\n', ["surrogate"]),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(author, dataset, name, content, words):
    dataset(content, name)
    report = author.refusal()
    assert all(word in report for word in words), report


def test_a_fault_that_all_rows_share_is_reported_once(author, dataset):
    dataset("other\n" + "".join(f"{n}\n" for n in range(30)))
    assert author.refusal().count("is not set") == 1


def test_skipped_title_rows_are_named(author, dataset):
    dataset("Tickets\n\n" + CLEAN)
    assert "The header of rows.csv is on line 3. What is above it is skipped." in author.run().record["notices"]


def test_a_cell_that_spells_a_variable_is_not_taken_for_the_header(author, dataset):
    dataset("user_text,other\nfirst,x\nuser_text,y\n")
    assert author.prompts() == ["first", "user_text"]


def test_a_template_may_spell_a_column_as_the_header_does(author, dataset):
    dataset("Ticket,orderId\nhi,7\n", prompt="{{ Ticket }} {{ ticket }} {{ orderId }}")
    assert author.prompts() == ["hi hi 7"]


def test_a_very_long_cell_arrives_whole(author, dataset):
    dataset("user_text\n" + "x" * 200_000 + "\n")
    assert author.prompts() == ["x" * 200_000]


def test_a_column_holds_the_expected_answer_and_a_case_points_at_its_row(author, dataset):
    content = 'name,user_text,expected,known_failure\na,"x\nyes",yes,\nb,no,yes,not yet\n'
    dataset(content, **{"assert": [{"contains": "{{ expected }}"}]})
    cases = author.run().cases
    found = [(case["status"], case["path"], case["line"], case.get("known_failure")) for case in cases.values()]
    assert found == [("passed", "rows.csv", 2, None), ("failed", "rows.csv", 4, "not yet")]


def test_an_empty_expected_cell_is_never_a_pass(author, dataset):
    dataset("name,user_text,expected\na,x,\n", **{"assert": [{"contains": "{{ expected }}"}]})
    assert "rows.csv:2" in author.refusal()


def test_a_json_line_may_be_a_whole_test(author, dataset):
    dataset('{"name": "a", "vars": {"user_text": "hi"}, "assert": [{"contains": "bye"}]}\n', "rows.jsonl")
    assert author.run().statuses == {"a": "failed"}


def test_lists_and_globs_read_each_file_once(author, repo):
    for path in ("data/a.csv", "data/deep/b.csv", "data2/c.csv"):
        repo.write(path, f"q\n{path}\n")
    author.write(tests_file=["data/**/*.csv", "data/a.csv"])
    assert len(author.run().cases) == 2
    assert author.prompts() == ["data/a.csv", "data/deep/b.csv"]
    author.write(tests_file=["data/*.csv", "data/*.tsv"])
    assert "no file matches `data/*.tsv`" in author.refusal()
