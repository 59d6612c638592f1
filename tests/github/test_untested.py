"""The first comments in a repo: on a prompt with no suite, and on the pull request that sets promptci up."""


def test_the_comment_shows_its_diff(shop, runner, github, provider):
    event = shop.push(files={"promptci.yaml": "prompts: bare.txt", "bare.txt": "@everyone ```\nNever refund."})

    done = runner.run(event)

    [comment] = github.comments(1)
    assert (done.code, provider.calls) == (0, [])
    assert "⚠️ No case changed, 1 prompt changed with no test" in comment["body"]
    assert "````diff\n+ @everyone ```\n+ Never refund.\n````" in comment["body"]


def test_the_pull_request_that_sets_a_skill_up_is_not_blamed_for_its_old_failures(repo, runner, github, provider):
    provider.answer = lambda call: "NO" if "Rubric:" in call.text else "Here it is."
    repo.write("SKILL.md", "Help.")
    repo.write("evals/evals.json", '{"evals": [{"prompt": "Make a report", "expectations": ["Writes a file"]}]}')
    repo.commit()
    repo.git("switch", "--quiet", "--create", "change")
    repo.promptci("init")
    repo.commit()

    done = runner.run(runner.pull_request())

    [comment] = github.comments(1)
    assert (done.code, "1 already failing" in comment["body"], "scripts were not run" in comment["body"]) == (0, 1, 1)
