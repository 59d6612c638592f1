"""What the comment says that a pull request has spent."""

from promptci.github.state import read_body
from tests.fakes import github_shapes


def leave_locked(github, since="2020-01-01T00:00:00Z"):
    """As a run that is killed during its turn leaves the comment."""
    place = (github.comments(1)[0]["id"], github.login, "eyes")
    github.reactions[place] = github_shapes.reaction(github.api_url, 1, *place[1:], since)


def charged(github):
    [ours] = [comment for comment in github.comments(1) if comment["user"]["login"] == github.login]
    return read_body("default", ours["body"])[0].total()
