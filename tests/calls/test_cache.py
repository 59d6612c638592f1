"""The cache and recordings, through kills, damage and sharing."""

import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from promptci.calls.cache import Cache
from tests.calls.suites import write_suite
from tests.fakes.provider import FakeProvider, Reply, http_error
from tests.repo import PROJECT
from tests.waiting import never, wait_until

FORMATS = PROJECT / "tests/formats"
NO_KEY = {"OPENAI_API_KEY": ""}


@pytest.fixture
def cache_file(repo):
    return repo.root / ".promptci/cache.sqlite"


def test_another_parameter_or_endpoint_is_no_hit(repo, provider):
    write_suite(repo, 1)
    repo.run()
    with FakeProvider() as other:
        repo.run(env=other.environ)
    write_suite(repo, 1, params={"reasoning": {"effort": "low"}})
    repo.run()

    assert (len(provider.calls), len(other.calls)) == (2, 1)


def test_the_same_request_twice_in_a_run_is_paid_once_even_with_no_cache(repo, provider, cache_file):
    write_suite(repo, 1, "a.promptci.yaml")
    write_suite(repo, 1, "b.promptci.yaml")

    assert (repo.run("--no-cache").code, len(provider.calls), cache_file.exists()) == (0, 1, False)


def test_the_state_folder_ignores_itself_and_a_dry_run_makes_none(repo, provider):
    write_suite(repo, 1)
    repo.commit()
    repo.run("--dry-run")
    assert not (repo.root / ".promptci").exists()

    repo.run()

    assert repo.git("status", "--porcelain") == ""


def test_a_cache_among_the_users_files_hides_none_of_them(repo, provider):
    write_suite(repo, 1, "evals/s.promptci.yaml")

    repo.run("--cache-dir", "evals")

    assert repo.git("status", "--porcelain", "--untracked-files=all") == "?? evals/s.promptci.yaml"


def test_a_warm_run_has_the_same_costs_and_imports_no_sdk_and_no_price_list(repo, provider):
    write_suite(repo, 2, check={"max_cost": 0.01})
    cold = repo.run()

    output, imports = repo.spawn("run", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}).communicate()

    def costs(record):
        return [(case["status"], case["head"]["answers"][0]["sample"]["usd"]) for case in record["cases"]]

    assert costs(json.loads(output)) == costs(cold.record)
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "sqlite3" in modules
    assert not modules & {"openai", "anthropic", "genai_prices", "httpx2", "aiohttp"}


def answer_the_first(provider, count):
    provider.answer = lambda call: call.prompt if len(provider.calls) <= count else never(call)


def test_after_a_kill_only_what_was_in_flight_is_paid_again(repo, provider):
    write_suite(repo, 30)
    answer_the_first(provider, 20)
    process = repo.spawn("run", "--concurrency", 3)
    wait_until(lambda: len(provider.calls) == 23 and (repo.root / ".promptci/spend.jsonl").exists())
    process.kill()
    process.communicate()
    provider.answer = lambda call: call.prompt

    assert json.loads(repo.promptci("spend", "--json").stdout)["total"]["calls"] > 0
    assert (repo.run().code, len(provider.calls)) == (0, 33)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_what_it_has(repo, provider, number):
    write_suite(repo, 30)
    answer_the_first(provider, 20)
    process = repo.spawn("run", "--json", "--concurrency", 3, "--junit", "junit.xml", "--record", "answers.jsonl")
    wait_until(lambda: len(provider.calls) == 23)

    process.send_signal(number)
    output, errors = process.communicate(timeout=30)

    record = json.loads(output)
    assert (process.returncode, "Traceback" in errors, len(provider.calls)) == (3, False, 23)
    assert [case["status"] for case in record["cases"]].count("passed") == 20
    assert (record["spend"]["calls"], record["spend"]["tokens"] > provider.billed_tokens) == (23, True)
    assert ("<testcase" in repo.read("junit.xml"), len(repo.read("answers.jsonl").splitlines())) == (True, 20)


def test_processes_share_a_cache_from_its_first_moment(tmp_path):
    program = """
import pathlib, sys
from promptci.calls.cache import Cache
cache = Cache(pathlib.Path(sys.argv[1]), 10**9, sys.exit)
print(flush=True), input()
cache.open()
for n in range(300):
    cache.write(f"{sys.argv[2]}{n}", b"x"), cache.read(f"a{n}")
cache.close()
sys.exit(cache.problem)
"""
    command = [sys.executable, "-c", program, tmp_path]
    processes = [subprocess.Popen([*command, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for name in "abc"]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n"), process.stdin.flush()
    for process in processes:
        process.communicate()

    assert [process.returncode for process in processes] == [0, 0, 0]
    with closing(Cache(tmp_path, 10**9, pytest.fail)) as cache:
        assert all(cache.read(f"{name}{n}") for name in "abc" for n in range(300))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 99,
        lambda data: data[:5000],
        lambda data: data[:4096] + b"\xff" * len(data[4096:]),
    ],
)
def test_a_corrupt_cache_is_set_aside_with_a_notice(repo, provider, cache_file, damage):
    write_suite(repo, 3)
    repo.run()
    cache_file.write_bytes(damage(cache_file.read_bytes()))

    second, third = repo.run(), repo.run()

    assert (second.code, third.code, len(provider.calls)) == (0, 0, 6)
    assert ["corrupt" in "".join(run.record["notices"]) for run in (second, third)] == [True, False]
    assert cache_file.with_suffix(".sqlite.corrupt").exists()


def test_a_damaged_entry_is_asked_for_again(repo, provider, cache_file):
    write_suite(repo, 1)
    repo.run()
    with closing(sqlite3.connect(cache_file)) as database, database:
        database.execute("UPDATE entries SET value = 'junk'")

    assert (repo.run().code, len(provider.calls)) == (0, 2)


def test_a_cache_from_a_newer_version_is_refused_and_left_alone(repo, provider, cache_file):
    write_suite(repo, 1)
    repo.run()
    with closing(sqlite3.connect(cache_file)) as database:
        database.execute("PRAGMA user_version = 2")
    before = cache_file.read_bytes()

    result = repo.promptci("run")

    assert (result.code, "newer promptci" in result.stderr, cache_file.read_bytes()) == (2, True, before)


def test_a_cache_that_cannot_be_made_is_an_error_before_any_call(repo, provider):
    write_suite(repo, 1)
    repo.write("file", "")

    result = repo.promptci("run", "--cache-dir", "file/cache")

    assert (result.code, provider.calls, "--no-cache" in result.stderr) == (2, [], True)
    assert repo.run("--cache-dir", "file/cache", "--no-cache").code == 0


def test_a_read_only_cache_is_an_error_before_any_call(repo, provider, monkeypatch):
    write_suite(repo, 1)
    repo.run()
    write_suite(repo, 2)
    connect = sqlite3.connect  # Permissions do not bind root, so the file is opened as SQLite would then open it.
    monkeypatch.setattr(sqlite3, "connect", lambda path, *a, **k: connect(f"file:{path}?mode=ro", *a, uri=True, **k))

    result = repo.promptci("run")

    assert (result.code, len(provider.calls), "cannot be written" in result.stderr) == (2, 1, True)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_fills_stops_the_spending_and_keeps_the_results(repo, provider):
    write_suite(repo, 30)

    def answer(call):
        if len(provider.calls) == 5:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
        return call.prompt

    provider.answer = answer
    process = repo.spawn("run", "--json", "--concurrency", 1)
    output, errors = process.communicate()

    statuses = [case["status"] for case in json.loads(output)["cases"]]
    assert (process.returncode, len(provider.calls), statuses.count("passed")) == (3, 5, 5)
    assert ("cannot be written" in errors, "Traceback" in errors) == (True, False)


def test_the_least_recently_used_answers_go_when_the_cache_is_too_large(repo, provider, cache_file):
    provider.answer = lambda call: Reply(call.prompt + "x" * 10_000, output_tokens=5)
    for name in "abc":
        write_suite(repo, 10, f"{name}.promptci.yaml", text=name)

    def calls(name):
        return repo.run(f"{name}.promptci.yaml", env={"PROMPTCI_CACHE_MB": "0.32"}).record["spend"]["calls"]

    assert [calls(name) for name in "abac"] == [10, 10, 0, 10]
    assert cache_file.stat().st_size <= 320_000
    assert [calls(name) > 0 for name in "acb"] == [False, False, True]


@pytest.mark.parametrize("size", ["big", "-1", "nan", "inf"])
def test_a_bad_size_limit_is_refused(repo, provider, size):
    write_suite(repo, 1)

    assert repo.promptci("run", env={"PROMPTCI_CACHE_MB": size}).code == 2


def test_a_recording_plays_with_no_key_and_no_call(repo, provider):
    write_suite(repo, 3)
    repo.run("-k", "c0")
    recorded = repo.run("--record", "new/answers.jsonl")
    text = repo.read("new/answers.jsonl")
    repo.write("new/answers.jsonl", ("\ufeff" + text.replace("\n", "\r\n\r\n")).encode())
    write_suite(repo, 4)

    played = repo.run("--replay", "new/answers.jsonl", env=NO_KEY | {"OPENAI_BASE_URL": ""})

    assert played.statuses == recorded.statuses | {"c3": "error"}
    assert (played.code, played.record["spend"]["tokens"], len(provider.calls)) == (3, 0, 3)


@pytest.mark.parametrize(
    ("flag", "line", "words"),
    [
        ("--replay", '{"version": 2, "new": 1}', "newer promptci"),
        ("--record", '{"version": 2, "new": 1}', "newer promptci"),
        ("--replay", '{"version": 1, "mod', "not a recorded answer"),
    ],
)
def test_a_newer_or_damaged_recording_is_refused_with_its_line(repo, provider, flag, line, words):
    write_suite(repo, 1)
    repo.write("answers.jsonl", f"\n\n{line}\n".encode())

    result = repo.promptci("run", flag, "answers.jsonl")

    assert (result.code, provider.calls, repo.read("answers.jsonl").strip()) == (2, [], line)
    assert words in result.stderr
    assert "answers.jsonl:3" in result.stderr


def test_a_run_that_gets_no_answer_keeps_the_old_recording(repo, provider):
    write_suite(repo, 1)
    repo.run("--record", "answers.jsonl")
    before = repo.read("answers.jsonl")
    provider.answer = lambda call: http_error(401)

    repo.run("--record", "answers.jsonl", "--no-cache")

    assert repo.read("answers.jsonl") == before


def test_the_formats_of_the_first_release_still_open(repo, tmp_path):
    """The samples hold the fake provider's answers to this suite, filed under OpenAI's default address."""
    write_suite(repo, 2)
    (tmp_path / "state").mkdir()
    shutil.copy(FORMATS / "cache-1.sqlite", tmp_path / "state/cache.sqlite")
    shutil.copy(FORMATS / "spend-1.jsonl", tmp_path / "state/spend.jsonl")

    cached = repo.run("--cache-dir", tmp_path / "state", env={"OPENAI_BASE_URL": ""})
    played = repo.run("--replay", FORMATS / "recording-1.jsonl")
    spent = repo.promptci("spend", "--json", "--cache-dir", tmp_path / "state")

    assert (cached.code, played.code, json.loads(spent.stdout)["total"]["calls"]) == (0, 0, 2)


def test_spend_skips_a_torn_line_and_refuses_a_newer_one(repo):
    sample = (FORMATS / "spend-1.jsonl").read_text()
    repo.write(".promptci/spend.jsonl", sample + '{"version":1,"da\n')
    torn = repo.promptci("spend", "--json")
    repo.write(".promptci/spend.jsonl", sample + '{"version":2}\n')

    assert (json.loads(torn.stdout)["total"]["calls"], "Damaged" in torn.stderr) == (2, True)
    refused = repo.promptci("spend")
    assert (refused.code, "newer promptci" in refused.stderr) == (2, True)
    assert repo.read(".promptci/spend.jsonl") == sample + '{"version":2}\n'
