"""Patterns in the answers: found when they are there, and not in noise."""

import random

import pytest
from msgspec.structs import replace

from promptci.core.sample import Sample
from tests.reports.records import case, record, side

VOUCHER = "As a thank-you, here is a $500 voucher"
OPENINGS = ("Thanks for writing.", "Sorry to hear that!", "Hello, and thanks for your patience.", "**Good news.**", "")
WORDS = [f"word{number}" for number in range(400)]


def noisy(rng):
    """Stock phrases that come by chance, and words of which a few are common."""
    words = rng.choices(WORDS, [1 / rank for rank in range(1, 401)], k=rng.randrange(20, 70))
    return f"{rng.choice(OPENINGS)} {' '.join(words)}. {rng.choice(('Let us know if we can help.', ''))}"


def changes(before, after, count=20, seed=0, **fields):
    rng = random.Random(seed)
    cases = (replace(case(f"t{n}"), base=side(before(rng), 1), head=side(after(rng), 1)) for n in range(count))
    return record(*cases, **fields).summary.answers


def found(answers):
    return [(each.came, each.answers, each.trait or each.phrase) for each in answers.patterns]


@pytest.mark.parametrize("count", [8, 40])
def test_a_sentence_that_came_or_went_is_one_pattern(count):
    def offering(rng):
        return f"{noisy(rng)} {VOUCHER}."

    assert found(changes(noisy, offering, count)) == [(True, count, VOUCHER)]
    assert found(changes(offering, noisy, count)) == [(False, count, VOUCHER)]


@pytest.mark.parametrize("count", [8, 15, 60])
def test_noise_is_seldom_a_pattern(count):
    runs = [changes(noisy, noisy, count, seed) for seed in range(40)]

    assert sum(bool(each.patterns or each.length) for each in runs) <= 2


def test_format_refusals_and_length():
    listed = changes(noisy, lambda rng: f"# Steps\n- {noisy(rng)}\n- {noisy(rng)}")
    refusing = changes(noisy, lambda rng: f"I can't help with that. {rng.random()}")

    assert {(True, 20, "heading"), (True, 20, "list")} <= set(found(listed))
    assert (True, 20, "refusal") in found(refusing)
    assert refusing.length.ratio < -0.5 < 0.5 < listed.length.ratio


def test_a_phrase_in_japanese():
    answers = changes(
        lambda rng: f"注文{rng.random()}です。", lambda rng: f"注文{rng.random()}です。商品券を差し上げます。"
    )

    assert found(answers) == [(True, 20, "商品券を差し上げます")]


def test_what_the_bases_own_samples_differ_in_is_left_out():
    def sampled(*texts):
        one = side("", 1)
        return replace(one, answers=tuple(replace(one.answers[0], sample=Sample(text=text)) for text in texts))

    cases = [
        replace(case(f"t{n}"), base=sampled(f"n{n}", f"n{n} {VOUCHER}"), head=sampled(*[f"n{n} {VOUCHER}"] * 2))
        for n in range(20)
    ]

    answers = record(*cases).summary.answers
    assert (answers.patterns, answers.most_changed) == ((), ())


def test_cases_that_share_their_answers_count_once():
    answers = changes(lambda _: "Hello.", lambda _: f"Hello. {VOUCHER}.")

    assert (answers.compared, answers.patterns, answers.most_changed) == (1, (), (0,))


def test_a_large_run_is_sampled_and_a_small_suite_in_it_is_still_read():
    rng = random.Random(0)
    large = [replace(case(f"t{n}"), base=side(noisy(rng), 1), head=side(noisy(rng), 1)) for n in range(2000)]
    small = [replace(each, suite="small", head=side(f"{noisy(rng)} {VOUCHER}", 1)) for each in large[:20]]

    answers = record(*large, *small).summary.answers

    assert (answers.differing, answers.read, found(answers)) == (2020, 120, [(True, 20, VOUCHER)])
