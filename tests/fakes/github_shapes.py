"""Objects in the shape that GitHub's REST API gives them: every required field, with plain values."""

NOW = "2027-01-01T00:00:00Z"
_USER_LINKS = "avatar events followers following gists html organizations received_events repos starred subscriptions"
_REPOSITORY_LINKS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors deployments downloads
    events forks git_commits git_refs git_tags hooks html issue_comment issue_events issues keys labels languages merges
    milestones notifications pulls releases stargazers statuses subscribers subscription tags teams trees clone git
    mirror ssh svn
"""


def _identity(number, url, links=""):
    return {"id": number, "node_id": f"N_{number}", "url": url} | {f"{name}_url": url for name in links.split()}


def _dates():
    return {"created_at": NOW, "updated_at": NOW}


def user(api, login):
    kind = "Bot" if login.endswith("[bot]") else "User"
    own = {"login": login, "type": kind, "site_admin": False, "gravatar_id": ""}
    return _identity(1, f"{api}/users/1", _USER_LINKS) | own


def label(api, name):
    unset = dict.fromkeys(["description", "archived_at", "archived_by"])
    return _identity(1, f"{api}/labels/1") | unset | {"name": name, "color": "ededed", "default": False}


def comment(api, url, number, author, body):
    own = {"user": user(api, author), "body": body, "author_association": "NONE"}
    return _identity(number, url, "html issue") | _dates() | own


def reaction(api, number, author, content, created_at):
    own = {"user": user(api, author), "content": content, "created_at": created_at}
    return {"id": number, "node_id": f"N_{number}"} | own


def issue(api, url, number, author, title, body):
    return {
        **_identity(number, url, "html comments events labels repository"),
        **_dates(),
        **dict.fromkeys(["assignee", "closed_at", "milestone"]),
        "number": number,
        "user": user(api, author),
        "title": title,
        "body": body,
        "state": "open",
        "labels": [],
        "comments": 0,
        "locked": False,
    }


def repository(api, number, name):
    owner, _, short = name.partition("/")
    return {
        **_identity(number, f"{api}/repos/{name}", _REPOSITORY_LINKS),
        **_dates(),
        **dict.fromkeys(["description", "homepage", "language", "license"]),
        **dict.fromkeys(["forks", "forks_count", "open_issues", "open_issues_count", "size"], 0),
        **dict.fromkeys(["stargazers_count", "watchers", "watchers_count"], 0),
        **dict.fromkeys(["fork", "private", "archived", "disabled"], False),
        **dict.fromkeys(["has_downloads", "has_issues", "has_projects", "has_wiki", "has_pages"], True),
        "name": short,
        "full_name": name,
        "owner": user(api, owner),
        "default_branch": "main",
        "pushed_at": NOW,
    }


def branch(repository, ref, sha):
    owner = repository["owner"]
    return {"label": f"{owner['login']}:{ref}", "ref": ref, "sha": sha, "repo": repository, "user": owner}


def pull(api, url, number, author, base, head):
    links = ["comments", "commits", "statuses", "html", "issue", "review_comments", "review_comment", "self"]
    return {
        **issue(api, url, number, author, "Change a prompt", None),
        **_identity(number, url, "commits diff issue patch review_comment review_comments statuses"),
        **dict.fromkeys(["merge_commit_sha", "merged_at", "merged_by", "auto_merge"]),
        **dict.fromkeys(["additions", "deletions", "changed_files", "commits", "review_comments"], 0),
        "_links": {name: {"href": url} for name in links},
        "base": base,
        "head": head,
        "author_association": "NONE",
        "mergeable": True,
        "mergeable_state": "clean",
        "merged": False,
        "maintainer_can_modify": False,
    }
