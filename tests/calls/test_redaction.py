"""A key in a header, URL, error or answer reaches no report, record, cache or log."""

import base64
import json
import random
import string

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from promptci.core.request import ToolCall
from promptci.core.sample import Sample
from promptci.support.redaction import REDACTED, Redactor
from promptci.support.secret_names import is_secret
from promptci.support.strings import shorten
from tests.calls.suites import write_suite
from tests.fakes.provider import FakeProvider, Reply, http_error

KEY = "dummy-Qm7xLp2Vw9Zr4Tn8Ks3Hd6Fg1Jb5Yc0Ae7Ui2Oo9Xq4"


def everything_written(repo, **env):
    reports = ["--junit", "out/junit.xml", "--markdown", "out/summary.md", "--html", "out/report.html"]
    result = repo.run("--verbose", "--record", "out/answers.jsonl", *reports, env=env)
    files = [path for folder in ("out", ".promptci") for path in (repo.root / folder).iterdir()]
    return result.output + "".join(path.read_text(errors="replace") for path in files)


def leaks(text):
    return [piece for start in range(len(KEY) - 9) if (piece := KEY[start : start + 10]) in text]


@pytest.mark.parametrize(
    "answer",
    [
        lambda: f"The key is {KEY}.",
        lambda: Reply(f"The key is {KEY[:25]}", finish="length"),
        lambda: Reply(tool_calls=[("send", {KEY: KEY})]),
        lambda: http_error(401, f"Bad key {KEY}"),
        lambda: http_error(400, "x" * 540 + KEY * 3),
        lambda: web.Response(text=f"<html>{KEY}</html>"),
    ],
)
def test_a_key_that_the_server_sends_back_is_written_nowhere(repo, provider, short_pauses, answer):
    write_suite(repo, 1)
    provider.answer = lambda call: answer()

    written = everything_written(repo, OPENAI_API_KEY=KEY)

    assert (REDACTED in written, leaks(written)) == (True, [])


@pytest.mark.parametrize(
    ("entry", "env"),
    [
        ({"headers": {"X-Tenant": "${TENANT}"}}, {"TENANT": KEY}),
        ({"headers": {"X-Api-Key": KEY}}, {}),
        ({}, {"OPENAI_CUSTOM_HEADERS": f"Proxy-Authorization: Bearer {KEY}"}),
        ({}, {"DATABASE_URL": f"postgres://app:{KEY}@localhost/db"}),
        ({}, {"HOOK": f"https://example.invalid/?a=1&token={KEY}"}),
        ({}, {"INPUT_GITHUB-TOKEN": KEY}),
        ({}, {"AWS_BEARER_TOKEN_BEDROCK": KEY}),
    ],
)
def test_secrets_in_headers_and_urls_are_known(repo, provider, entry, env):
    repo.write("promptci.yaml", {"providers": {"own": {"base_url": f"{provider.url}/v1", **entry}}})
    write_suite(repo, 1, model="own/small")
    provider.answer = lambda call: f"You sent {KEY}"

    written = everything_written(repo, **env)

    assert (REDACTED in written, leaks(written)) == (True, [])


@pytest.mark.parametrize(
    "env",
    [
        *(
            {name: KEY}
            for name in ("OPENAI_API_KEY_2", "PGPASSWORD", "DB_PASS", "GH_PAT", "SECRET_KEY_BASE", "MAP_KEY")
        ),
        {"API_KEYS": f"{KEY[::-1]},{KEY}"},
        {"PRIVATE_KEY": f"-----BEGIN-----\n{KEY}\n-----END-----"},
        {"GOOGLE_CREDENTIALS": json.dumps({"private_key": f"-----BEGIN-----\n{KEY}\n"})},
        {"STORAGE": f"AccountName=shop;AccountKey={KEY};EndpointSuffix=example.invalid"},
        {"KEY_VALUE_STORE": f"redis://:{KEY}@localhost"},
    ],
    ids=lambda env: next(iter(env)),
)
def test_a_key_is_known_under_the_names_that_people_use(env):
    assert Redactor(env).text(f"Got {KEY} back") == f"Got {REDACTED} back"


@pytest.mark.parametrize(
    "env",
    [
        {"SORT_KEY": "output_tokens", "PARTITION_KEY": "customerAccountName", "CACHE_KEY": "support-prompts-v2"},
        {"S3_KEY": "prompts/support.txt", "GOOGLE_APPLICATION_CREDENTIALS": "/home/gha-creds-0a1b2c3d4e5f.json"},
        {"EOS_TOKEN": "<|endoftext|>", "TOKEN_FILE": "/run/a1b2c3d4e5f6a7b8", "AUTH": "workload-identity"},
    ],
)
def test_a_setting_that_is_only_named_like_a_secret_changes_no_answer(repo, provider, env):
    words = " ".join(env.values())
    write_suite(repo, 1, check={"contains": words}, text=words)

    result = repo.run(env=env)

    assert (result.code, REDACTED in result.output) == (0, False)


def test_random_keys_are_never_taken_for_words():
    chance = random.Random(0)
    for letters in ("0123456789abcdef", string.ascii_letters + string.digits + "-_", string.ascii_lowercase):
        assert all(is_secret("MAP_KEY", "".join(chance.choices(letters, k=24))) for _ in range(2000))


def test_a_password_made_of_words_is_still_a_secret():
    assert Redactor({"DB_PASSWORD": "correct-horse-battery"}).text("correct-horse-battery") == REDACTED


def test_a_key_that_is_no_valid_header_is_not_shown(repo, provider, short_pauses):
    write_suite(repo, 1)

    written = everything_written(repo, OPENAI_API_KEY=f"{KEY[:24]}\n{KEY[24:]}")

    assert (provider.calls, leaks(written)) == ([], [])


def test_a_look_up_takes_no_secret_header_to_where_it_is_redirected(repo):
    reached = []

    class Moved(FakeProvider):
        async def handle(self, request):
            reached.append(request.path)
            return web.Response(status=307, headers={"Location": "/elsewhere"})

    with Moved() as server:
        own = {"base_url": server.url, "key_variable": "OWN_KEY", "headers": {"X-Api-Key": "${OWN_KEY}"}}
        repo.write("promptci.yaml", {"providers": {"own": own}})
        write_suite(repo, 1, model="own/small")

        assert (repo.promptci("models", env={"OWN_KEY": KEY}).code, reached) == (0, ["/models/small"])


@pytest.mark.parametrize("file", [".env", "app/.env", "app/.env.local"])
def test_a_key_that_a_program_reads_from_its_own_env_file_is_written_nowhere(repo, provider, file):
    repo.write(file, f"OPENAI_API_KEY={KEY}")
    command = ["cat", str(repo.root / file)]
    repo.write(
        "app/s.promptci.yaml",
        {"command": command, "unmetered": True, "tests": [{"name": "a", "assert": [{"equals": "no"}]}]},
    )

    written = everything_written(repo)

    assert (REDACTED in written, leaks(written)) == (True, [])


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("s.promptci.yaml", f"api_key: {KEY}"),
        ("s.promptci.yaml", f"base_url: https://me:{KEY}@localhost"),
        ("promptci.yaml", f"headers: {{Authorization: 'Bearer {KEY}'}}: oops"),
    ],
)
def test_a_key_pasted_into_a_file_is_not_shown_with_its_line(repo, path, line):
    write_suite(repo, 1)
    with (repo.root / path).open("a") as file:
        print(line, file=file)

    result = repo.promptci("check")

    assert (result.code, REDACTED in result.output, leaks(result.output)) == (2, True, [])


def test_a_broken_address_for_ollama_is_an_error_that_shows_no_password(repo, short_pauses):
    write_suite(repo, 1, model="ollama/small")

    result = repo.run(env={"OLLAMA_HOST": f"me:{KEY}@[::1"})

    assert (result.code, leaks(result.output)) == (3, [])


def test_a_placeholder_key_is_left_alone(repo, provider):
    write_suite(repo, 1, check={"contains": "local"}, text=" local")

    assert repo.run(env={"OPENAI_API_KEY": "local"}).code == 0


@given(st.integers(16, len(KEY)), st.integers(0, len(KEY) - 31))
def test_a_key_that_was_cut_short_goes_whole(length, start):
    for fragment in (KEY[:length], KEY[-length:], KEY[start : start + 31]):
        assert Redactor({"API_KEY": KEY}).text(f"<{fragment}> <{fragment}") == f"<{REDACTED}> <{REDACTED}"


@given(st.text(min_size=12).filter(lambda secret: secret == secret.strip()))
def test_any_secret_goes_from_data_even_inside_json_text(secret):
    sample = Sample(text=f"«{secret}»", tool_calls=(ToolCall("f", json.dumps([secret], ensure_ascii=False)),))

    cleaned = Redactor({"PASSWORD": secret}).data(sample)

    assert secret not in cleaned.text
    assert REDACTED in cleaned.tool_calls[0].arguments


@pytest.mark.parametrize("user", ["", "a:", "me:", "app:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("secret", [KEY + KEY[::-1], "p4ss>>w0rd??"])
def test_a_secret_goes_from_base64(user, encode, secret):
    encoded = encode(f"{user}{secret}".encode()).decode()

    left = Redactor({"API_KEY": secret}).data(Sample(text=encoded)).text.replace(REDACTED, "").replace("\n", "")

    assert len(left.rstrip("=")) <= len(user) * 4 // 3 + 2


@pytest.mark.parametrize(
    "env",
    [
        {"SLACK_WEBHOOK_URL": "https://hooks.example.invalid/services/T01AB2/B03CD4/xK9mQ2vLp7Rt"},
        {"STRIPE_SK": "sk_live_4eC39HqLyjWDarjt"},
        {"REDIS_PWD": "correct horse"},
        {"DB_PASSWORD": "hunter2024"},
    ],
)
def test_common_secrets_that_are_no_api_keys_are_known(env):
    assert Redactor(env).text(*env.values()) == REDACTED


@given(st.integers(6, 28))
def test_a_password_goes_from_where_a_text_was_shortened(limit):
    password = "correct horse, battery staple"
    redactor = Redactor({"PASSWORD": password})

    assert redactor.data(Sample(text=shorten(password, limit))).text == f"{REDACTED}…"
    assert redactor.text(f"…{password[-limit:]}") == f"…{REDACTED}"


@given(st.sampled_from(['say "é"\\ 12345', "two\nlines 1234"]), st.text(), st.integers(16, len(KEY)))
def test_a_sealed_answer_opens_only_with_its_secrets(secret, text, length):
    environ = {"PASSWORD": secret, "API_KEY": KEY}
    sample = Sample(text=f"{REDACTED}{secret}{text}{KEY[:length]}")

    sealed = Redactor(environ).sealed(sample)

    assert (secret in sealed.text, leaks(sealed.text)) == (False, [])
    assert (Redactor(environ).unsealed(sealed), Redactor({"PASSWORD": secret}).unsealed(sealed)) == (sample, None)


def test_part_of_a_path_is_no_secret_and_numbers_stay_numbers():
    redactor = Redactor({"GOOGLE_APPLICATION_CREDENTIALS": "/home/runner/work/app/key.json", "PIN_KEY": "123456789012"})
    sample = Sample(text="see /home/runner/work/app/README", latency=0.123456789012)

    assert redactor.data(sample) == sample
