"""What the comment says that a pull request has spent."""

from promptci.github.state import read_body


def charged(github):
    [ours] = [comment for comment in github.comments(1) if comment["user"]["login"] == github.login]
    return read_body("default", ours["body"])[0].total()
