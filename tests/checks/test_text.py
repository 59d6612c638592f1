from tests.checks.table import assert_graded, assert_refused, grade

FILLER = "lorem ipsum " * 100


def test_promptlabs_checks_keep_their_meanings(repo, provider):
    rows = [
        ("{type: contains, value: PARIS}", "It is Paris.", "passed"),
        ("{type: contains, value: ' Paris '}", "It is Paris.", "failed", "Expected to contain ` Paris `"),
        ("{type: not_contains, value: sorry}", "SORRY!", "failed", "Expected not to contain `sorry`", "SORRY!"),
        ("{type: not_contains, value: sorry}", "Fine", "passed"),
        ("{type: starts_with, value: dear}", "\n  Dear Sam", "passed"),
        ("{type: starts_with, value: dear}", "Oh dear", "failed", "Oh dear"),
        ("{type: equals, value: ' Paris '}", "Paris\n", "passed"),
        ("{type: equals, value: Paris}", "paris", "failed", "only in case"),
        (r"{type: regex, value: '\d{4}'}", "in 1969.", "passed"),
        ("{type: regex, value: paris}", "Paris", "failed"),
        ("{type: regex, value: 'a.b'}", "a\nb", "failed"),
        ("{type: regex, value: '^b'}", " b", "failed"),
        ("{type: max_tokens, value: 2}", "antidisestablishmentarianism \n notwithstanding", "passed"),
        ("{type: max_tokens, value: 2}", "a b c", "failed", "at most 2 words", "it has 3"),
        ("{type: min_length, value: 3}", "abc", "passed"),
        ("{type: min_length, value: 3}", " ab ", "failed", "at least 3 characters", "it has 2"),
        ("{type: max_length, value: 3}", " 日本語 ", "passed"),
        ("{type: max_length, value: 3}", "abcd", "failed"),
    ]
    assert_graded(repo, provider, rows)


def test_text_and_length_checks(repo, provider):
    rows = [
        ("contains_any: [refund, return]", "A Return it is", "passed"),
        ("contains_any: [refund, return]", "No", "failed", "any of `refund`, `return`"),
        ("not_contains_any: [delve, tapestry, rich]", "A rich tapestry", "failed", "it has `tapestry`, `rich`"),
        ("""contains_any: '["x", 1.10]'""", "it is 1.10", "passed"),
        ("contains_all: [a1, b2, c3]", "b2 A1", "failed", "it lacks `c3`"),
        ("contains_all: [a1, b2]", "b2 A1", "passed"),
        ("ends_with: '?'", "Why?\n", "passed"),
        ("ends_with: '?'", FILLER + "the end.", "failed", "the end."),
        ("one_of: [yes, no]", "no\n", "passed"),
        ("one_of: [yes, no]", "not", "failed", "one of `yes`, `no`"),
        ("{one_of: [yes, no], case_sensitive: false}", "No", "passed"),
        ("{contains: NASA, case_sensitive: true}", "nasa", "failed", "matching case"),
        ("{regex: paris, case_sensitive: false}", "Paris", "passed"),
        (r"not_regex: '\d{16}'", "card 1234567812345678", "failed", "it has `1234567812345678`"),
        ("not_equals: Paris", "Paris", "failed", "Expected not to equal"),
        ("not_equals: Paris", "Rome", "passed"),
        ("contains: caf\u00e9", "cafe\u0301", "passed"),
        ("max_words: 2", "one two", "passed"),
        ("min_words: 3", "one two", "failed", "at least 3 words"),
        ("lines: 2", "a\r\n \n\nb\n", "passed"),
        ("lines: 1", "a\nb", "failed", "exactly 1 line ", "it has 2"),
        ("max_lines: 1", "a\nb", "failed"),
        ("min_lines: 2", "a\nb", "passed"),
        ("max_words: '{{ 1 + 1 }}'", "a b c", "failed"),
    ]
    assert_graded(repo, provider, rows)


def test_values_stay_as_typed(repo, provider):
    rows = [
        ("contains: 1.10", "1.19", "failed"),
        ("contains: 1.10", "v1.10", "passed"),
        ("contains: 007", "17", "failed"),
        ("equals: no", "no", "passed"),
        ("equals: null", "null", "passed"),
        ("equals: True", "True", "passed"),
        ("equals: 42", "42", "passed"),
        ("one_of: [1.0, 2026-01-05]", "2026-01-05", "passed"),
    ]
    assert_graded(repo, provider, rows)


def test_a_failure_shows_the_part_of_a_long_answer_that_matters(repo, provider):
    answer = f"{FILLER}so sorry about that{FILLER}"
    rows = [("not_contains: sorry", answer), ("not_regex: so+rry", answer), (f"equals: {FILLER}so glad", answer)]

    for result in grade(repo, provider, rows):
        assert "so sorry about" in result["excerpt"]
        assert len(result["excerpt"]) < 200


def test_a_pattern_that_backtracks_is_an_error_negated_or_not(repo, provider):
    rows = [(f"{name}: '^(a|aa)+$'", "a" * 80 + "!", "error", "timed out") for name in ("regex", "not_regex")]
    assert_graded(repo, provider, rows)


def test_bad_checks_are_refused_before_any_call(repo, provider):
    rows = [
        ("contain: x", "unknown check `contain`", "`contains`"),
        ("not-contains: x", "`not_contains`"),
        ("type: is-json", "`is_json`"),
        ("not_not_contains: x", "unknown check"),
        ("regex: '('", "bad pattern"),
        (r'not_regex: "\bsorry\b"', "backspace", "single quotes"),
        ("contains: ''", "empty"),
        ("contains:", "empty"),
        ("contains", "`value` is missing"),
        ("contains: [a, b]", "`contains_any`"),
        ("contains_any: []", "list of one or more"),
        ("contains_any: a, b", "list of one or more"),
        ("contains_all: [a, '']", "empty"),
        ("max_words: many", "integer"),
        ("max_words: true", "integer"),
        ("max_words: -1", "greater than or equal to 0"),
        ("{contains: a, max_words: 3}", "several checks"),
        ("{contains: a, case_sensitiv: true}", "`case_sensitive`"),
        ("{case_sensitiv: true, contains: a}", "`case_sensitive`"),
        ("{type: contains, valeu: a}", "unknown key `valeu`"),
        ("{value: a}", "no `type`"),
        ("is_json: false", "`- not_is_json`"),
        ("is_json: {allow_fence: true}", "not under it"),
        ("contains: {value: a, case_sensitive: true}", "not under it"),
        ("[contains, a]", "not a check"),
    ]
    assert_refused(repo, provider, rows)


def test_text_checks_see_what_a_reader_sees(repo, provider):
    rows = [
        ("not_contains: can't", "I can’t.", "failed"),
        ("contains: can’t", "I can't.", "passed"),
        ("contains: 30 days", "In 30\u202fdays.", "passed"),
        ("not_contains_any: [refund]", "A re\u200bfund.", "failed"),
        ("equals: e-mail", "\ufeff e\u2011mail", "passed"),
        ("starts_with: Dear", "\u200b Dear Ann", "passed"),
        ("not_regex: can't", "I can’t.", "failed"),
        ("regex: can’t", "I can’t.", "passed"),
        ("not_contains: ’", "I can't.", "passed"),
        ('not_contains: "\\u200b"', "Plain.", "passed"),
        ('not_contains: "\\u200b"', "Hid\u200bden.", "failed"),
    ]
    assert_graded(repo, provider, rows)
