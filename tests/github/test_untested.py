"""A pull request that changes only a prompt with no suite still gets a comment."""


def test_the_comment_shows_its_diff(shop, runner, github, provider):
    event = shop.push(files={"promptci.yaml": "prompts: bare.txt", "bare.txt": "@everyone ```\nNever refund."})

    done = runner.run(event)

    [comment] = github.comments(1)
    assert (done.code, provider.calls) == (0, [])
    assert "⚠️ No case changed, 1 prompt changed with no test" in comment["body"]
    assert "````diff\n+ @everyone ```\n+ Never refund.\n````" in comment["body"]
