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
ARRAY = "[\n" + LINES.replace("}\n{", "},\n{") + "]\n"
YAML = (
    '- {name: a, user_text: \'Hi, {"n": 1}\', expected: 007}\n- {name: b, user_text: "two\\nlines é", expected: 1.10}\n'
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
        ("rows.csv", CLEAN.replace('",', '"  ,')),
        ("rows.csv", CLEAN.encode("cp1252")),
        ("rows.txt", SEMICOLONS.replace(";", "\t").replace("\n", "\r\n").encode("utf-16")),
        ("rows.json", ARRAY),
        ("rows.json", LINES),
        ("rows.json", f'{{"version": 1, "tags": ["x"], "examples": {ARRAY}}}'),
        ("rows.jsonl", ARRAY),
        ("rows.yaml", YAML),
        ("rows.yml", "tests:\n" + YAML),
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
        ("rows.jsonl", '{"name": "a", "vars": {"user_text": "x"}}\n' * 2, ["rows.jsonl:2", "two tests are named `a`"]),
        ("rows.csv", "name,user_txt\na,x\nb,y\n", ["rows.csv:2", "`user_text` is not set", "`user_txt`?"]),
        ("rows.csv", "user_text,assert\nx,is_json\n", ["rename the column"]),
        ("rows.csv", "name,user_text\n", ["has no rows"]),
        ("rows.csv", "", ["is empty"]),
        ("rows.csv", "user_text\n注文はどこですか\n".encode("shift_jis"), ["not UTF-8 text (line 2)", "save it again"]),
        ("rows.csv", f"```csv\n{CLEAN}```\n", ["rows.csv:1", "Markdown fence"]),
        ("rows.csv", "Here you are:\n```\nuser_text\nx\n```\n", ["rows.csv:2", "Markdown fence"]),
        ("rows.json", f"```json\n{ARRAY}```\n", ["rows.json:1", "Markdown fence"]),
        ("rows.json", '[{"user_text": "a"},\n]', ["not valid JSON", "comma"]),
        ("rows.json", '// note\n[{"user_text": "a"}]', ["remove the comment"]),
        ("rows.json", '["a", "b"]', ["not a JSON object"]),
        ("rows.json", '{"train": [{"user_text": "a"}], "test": [{}]}', ["both `train` and `test`"]),
        ("rows.json", '{"about": "[{",\n"rows": [\n{"user_text": [{}]},\n{"other": 1}]}', ["rows.json:4", "not set"]),
        ("rows.yaml", "- user_text: a\n- b\n", ["rows.yaml:2", "not a mapping"]),
        ("rows.parquet", "PAR1", [".csv, ", ".xlsx"]),
        ("rows.csv", "user_text\nx\n".encode("utf-16-le"), ["UTF-16"]),
        ("rows.xlsx", "PK", ["not an Excel workbook"]),
        ("rows.jsonl", '{"user_text": "a"}\n{"user_text": b}\n', ["rows.jsonl:2", "not valid JSON"]),
        ("rows.jsonl", '{\n "user_text": "a"\n}\n', ["one whole object on each line"]),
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


def test_an_encoding_other_than_utf_8_is_named(author, dataset):
    dataset("user_text\n“£5”\n".encode("cp1252"))
    assert author.run().record["notices"] == ["rows.csv is not UTF-8, and was read as Windows-1252."]
    assert author.prompts() == ["“£5”"]


def test_names_that_repeat_are_data(author, dataset):
    dataset("name,user_text\nAda,x\nBo,y\nAda,z\n", prompt="{{ name }} {{ user_text }}")
    assert author.prompts() == ["Ada x", "Ada z", "Bo y"]
    assert [name.rsplit("_", 1)[0] for name in author.run().cases] == ["ada_x", "Bo", "ada_z"]


def test_a_header_may_have_dots_and_punctuation(author, dataset):
    content = "Export\ninputs.Q,inputs.user.city,Is it OK?\nhi,Oslo,yes\n"
    dataset(content, prompt="{{ inputs.Q }} {{ inputs.user.city }} {{ inputs['q'] }} {{ is_it_ok }}")
    assert author.prompts() == ["hi Oslo hi yes"]


@pytest.mark.parametrize("cell", ['[""a b"", ""c\'s""]', '[\'a b\', ""c\'s""]', "['a b'\n 'c\\'s']"])
def test_a_cell_that_holds_a_list_gives_its_items(author, dataset, cell):
    prompt = "{% for x in items %}<{{ x }}>{% endfor %} {{ items | join('+') }} {{ items | length }} {{ items[1] }}"
    dataset(f'items\n"{cell}"\n', prompt=prompt + " {{ items }}")
    assert author.prompts() == ["<a b><c's> a b+c's 2 c's " + cell.replace('""', '"')]


@pytest.mark.parametrize("prompt", ["{% for x in items %}{{ x }}{% endfor %}", "{{ items | map('upper') | join }}"])
@pytest.mark.parametrize("cell", ["a; b", "[a b]"])
def test_text_is_never_taken_letter_by_letter(author, dataset, prompt, cell):
    dataset(f"name,items\nempty,\nbad,{cell}\n", prompt="-" + prompt)
    assert "rows.csv:3:1: error: a template loops over or joins a value that is text" in author.refusal()


@pytest.mark.parametrize(
    ("cell", "status"),
    [
        ("Paris, France", "passed"),
        ("Paris", "failed"),
        ("note: Paris", "failed"),
        ("contains: Paris", "passed"),
        ("contains: paris", "failed"),
        ("icontains:paris", "passed"),
        ("not-icontains: PARIS", "failed"),
        ("contains-any: Rome, France", "passed"),
        ("contains-all: Rome, France", "failed"),
        ('contains-all: ""s, F"", Par', "passed"),
        ("starts-with: paris", "failed"),
        ("regex: ^P.*e$", "passed"),
        ("is-json", "failed"),
        ("latency(60000)", "passed"),
        ("equals: {{ user_text }}", "passed"),
    ],
)
def test_an_expected_column_is_a_check_as_in_promptfoo(author, dataset, provider, cell, status):
    provider.answer = lambda call: call.prompt
    dataset(f'name,user_text,__expected1,__expected2\na,"Paris, France",,"{cell}"\n')
    assert author.run().statuses == {"a": status}


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [
        ("__expected", "fn: output.length > 1", "`javascript` check is not supported"),
        ("__expected", "factuality: Paris", "`factuality` check is not supported"),
        ("__expected", "latency", "no threshold"),
        ("__prefix", "Be brief.", "`__prefix` is not supported"),
    ],
)
def test_what_promptfoo_would_do_and_we_cannot_is_refused(author, dataset, column, cell, words):
    dataset(f"user_text,{column}\nhi,{cell}\n")
    report = author.refusal()
    assert "rows.csv:2" in report
    assert words in report


def test_a_check_that_takes_a_list_takes_one_text_or_a_list_in_a_cell(author, dataset):
    rows = "name,user_text,words\none,tea,tea\nlist,tea,\"['jam', 'tea']\"\nnone,tea,eat\nnumber,42,42\n"
    dataset(rows, **{"assert": [{"contains_any": "{{ words }}"}]})
    assert author.run().statuses == {"one": "passed", "list": "passed", "none": "failed", "number": "passed"}
    dataset(rows + 'unquoted,tea,"[jam, tea]"\n', **{"assert": [{"contains_any": "{{ words }}"}]})
    assert "may be one text or several" in author.refusal()


def test_a_row_of_totals_is_pointed_out(author, dataset):
    dataset("name,user_text,label,n\na,x,y,1\nb,x2,y,2\nTotal,,,3\n", prompt="Say {{ user_text }}")
    [notice] = author.run().record["notices"]
    assert notice.startswith("Line 4 of rows.csv may hold units or totals")
