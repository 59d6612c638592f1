import pytest

from tests.targets.apps import assert_regressed, calls_of, meeting, resident, tickets

OWN_CALLS = {f"t{n}": [f"<{n}>", f"<{n}>!"] for n in range(12)}


def write(repo, source, tests=None, **settings):
    repo.write("app.py", resident(source))
    repo.write("app.promptci.yaml", {"function": "app.py:answer", "tests": tests or tickets(12)} | settings)


@pytest.mark.parametrize(
    "source",
    [
        "def answer(v): return ask(ask(v['ticket']) + '!')",
        "def answer(v): yield from ask(ask(v['ticket']) + '!')",
        "async def answer(v): return await asyncio.to_thread(ask, await asyncio.to_thread(ask, v['ticket']) + '!')",
        "def answer(v): return {'reply': POOL.submit(ask, POOL.submit(ask, v['ticket']).result() + '!').result()}",
    ],
)
def test_it_is_imported_once_and_samples_run_together_each_with_its_own_calls(repo, provider, source):
    start = "import asyncio, concurrent.futures as f\nPOOL = f.ThreadPoolExecutor(12)\nprint(ask('an index'))\n"
    write(repo, start + source)
    meeting(provider, 12)

    result = repo.run("--no-cache")

    assert (result.code, calls_of(result), len(provider.calls)) == (0, OWN_CALLS, 25)
    assert result.record["spend"]["tokens"] == provider.billed_tokens


def test_calls_that_lose_their_ticket_are_still_charged_to_their_sample_and_paid_once(repo, provider):
    source = """
        import threading
        def answer(v):
            replies = [ask(v["ticket"])]
            thread = threading.Thread(target=lambda: replies.append(ask(replies[0] + "!")))
            thread.start(); thread.join()
            return replies[1]
    """
    write(repo, source)

    result = repo.run("--no-cache")

    assert (result.code, calls_of(result), len(provider.calls)) == (0, OWN_CALLS, 24)


@pytest.mark.parametrize(
    ("kind", "fault", "said"),
    [
        ("def", "raise KeyError('no order')", "raised KeyError: 'no order' (at `app.py:"),
        ("def", "sys.exit(3)", "raised SystemExit"),
        ("def", "return None", "returned None"),
        ("def", "os._exit(9)", "exited with code 9"),
        ("async def", "time.sleep(600)", "did not finish within 1 s"),
    ],
)
def test_a_crash_or_a_hang_costs_one_sample(repo, provider, kind, fault, said):
    source = f"""
        {kind} answer(v):
            first = ask(v["ticket"])
            if first == "<3>": {fault}
            return ask(first + "!")
    """
    write(repo, source, tickets(8))

    result = repo.run("--no-cache", "--timeout", 1 if "sleep" in fault else 60)

    assert result.statuses == {f"t{n}": "error" if n == 3 else "passed" for n in range(8)}
    assert said in result.cases["t3"]["reason"]
    assert (len(provider.calls), result.record["spend"]["tokens"]) == (15, provider.billed_tokens)


def test_a_function_that_fails_only_beside_others_is_not_blamed(repo, provider):
    source = """
        import threading
        LOCK = threading.Lock()
        def answer(v):
            assert LOCK.acquire(blocking=False)
            try: return ask(ask(v["ticket"]) + "!")
            finally: LOCK.release()
    """
    write(repo, source)

    assert calls_of(repo.run()) == OWN_CALLS


def test_each_side_runs_its_own_code(repo, provider):
    test = {"name": "refund", "assert": [{"contains": "30 days"}]}
    write(repo, "import policy\ndef answer(v): return ask(policy.TEXT)", [test])
    repo.write("policy.py", "TEXT = '30 days'")
    repo.commit()
    repo.write("policy.py", "TEXT = f'{30} days'")
    assert repo.compare().changes == {"refund": "still_passing"}
    repo.write("policy.py", "TEXT = 'a while'")

    assert_regressed(repo.compare())
    assert "__pycache__" not in repo.git("status", "--porcelain", "--ignored")


@pytest.mark.parametrize(
    ("source", "said"), [("import not_installed", "application.yml"), ("def other(v): pass", "AttributeError")]
)
def test_a_file_that_cannot_be_loaded_is_tried_once(repo, provider, tmp_path, source, said):
    write(repo, f"print(file=open({str(tmp_path / 'imports')!r}, 'a'))\n{source}")

    result = repo.run()

    assert (result.code, (tmp_path / "imports").read_text()) == (3, "\n")
    assert all(said in case["reason"] for case in result.cases.values())


def test_the_budget_is_kept(repo, provider):
    write(repo, "def answer(v): return ask(ask(v['ticket']) + '!')", tickets(40))

    result = repo.run("--budget-tokens", 900)

    assert (result.code, set(result.statuses.values())) == (3, {"passed", "skipped"})
    assert result.record["spend"]["tokens"] == provider.billed_tokens <= 900
