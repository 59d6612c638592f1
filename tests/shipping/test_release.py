"""The release script, with stand-ins for `docker` and `gh` and a real remote."""

import os
import subprocess

import yaml

from promptci.version import VERSION
from tests.repo import PROJECT

DIGEST = f"sha256:{'0' * 64}"
IMAGE = f"ghcr.io/team/promptci@{DIGEST}"


def test_a_release_tags_an_action_that_pulls_the_image_and_happens_once(repo, tmp_path):
    for path in ("action.yml", "promptci/version.py"):
        repo.write(path, (PROJECT / path).read_bytes())
    main = repo.commit()
    repo.git("init", "--bare", "--quiet", tmp_path / "remote")
    repo.git("remote", "add", "origin", tmp_path / "remote")
    for program in ("docker", "gh"):
        (tmp_path / program).write_text(f"#!/bin/sh\necho $* >> $0.log\necho '\"{DIGEST}\"'\n")
        (tmp_path / program).chmod(0o755)
    environ = os.environ | dict.fromkeys(["GH_TOKEN", "GITHUB_ACTOR", "GITHUB_SERVER_URL"], "dummy")
    environ |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GITHUB_REPOSITORY": "Team/promptci"}

    first, second = (subprocess.run([PROJECT / "tools/release"], cwd=repo.root, env=environ) for _ in range(2))

    assert (first.returncode, second.returncode) == (0, 1)
    assert (tmp_path / "docker.log").read_text().count("--push --platform linux/amd64,linux/arm64") == 1
    repo.git("fetch", "--quiet", "--tags")
    for tag in (f"v{VERSION}", f"v{VERSION.split('.')[0]}"):
        assert yaml.safe_load(repo.git("show", f"{tag}:action.yml"))["runs"]["image"] == f"docker://{IMAGE}"
        assert repo.git("rev-parse", f"{tag}^") == main
