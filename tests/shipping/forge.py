"""A private repository on a real Gitea, and its workflow under act."""

import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from itertools import count
from uuid import uuid4

import requests
import yaml

from tests.repo import PROJECT

# As actions/checkout does with `persist-credentials: false`: one commit, and no token left behind.
CHECKOUT = """
git init --quiet .
git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
git -c "http.extraheader=Authorization: token $TOKEN" fetch --quiet --depth=1 origin "$COMMIT"
git checkout --quiet --detach FETCH_HEAD
"""
# act would download actions/cache, which needs Node and a server. These keep an archive for each key in a folder.
CACHE = {
    "restore": 'mkdir "$FOLDER"; if tar -xf "$ARCHIVE" -C "$FOLDER"; then echo hit=true >> "$GITHUB_OUTPUT"; fi',
    "save": 'tar -cf "$ARCHIVE" -C "$FOLDER" .',
}


class Gitea:
    def __init__(self, repo):
        self.repo, self.url, self.token = repo, os.environ["FORGE_URL"].rstrip("/"), os.environ["FORGE_TOKEN"]
        made = self._send("POST", "user/repos", {"name": f"promptci-{uuid4().hex[:8]}", "private": True})
        self.name = made["full_name"]

    def api(self, path="", method="GET", **body):
        return self._send(method, f"repos/{self.name}/{path}".rstrip("/"), body or None)

    def _send(self, method, path, body):
        headers = {"Authorization": f"token {self.token}"}
        reply = requests.request(method, f"{self.url}/api/v1/{path}", json=body, headers=headers, timeout=60)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def git(self, command, *arguments):
        header = f"http.extraheader=Authorization: token {self.token}"
        return self.repo.git("-c", header, command, f"{self.url}/{self.name}", *arguments)

    def push(self):
        self.repo.commit()
        self.git("push", "HEAD")

    def pages_linked_from(self, text):
        """Gitea's pages take no token, so the repository is public meanwhile."""
        self.api(method="PATCH", private=False)
        pages = [requests.get(url, timeout=60) for url in set(re.findall(rf"{re.escape(self.url)}[^\s)]+", text))]
        self.api(method="PATCH", private=True)
        return pages


@dataclass
class Job:
    passed: bool
    log: str

    @property
    def outputs(self):
        found = re.search(r"outputs: verdict=(\w*) regressed=(\d*)", self.log)
        assert found, self.log
        return found.groups()


def stage_actions(folder):
    """The project as a release has it, beside the stand-in for actions/cache."""
    for name in ("promptci", "native", "locks"):
        shutil.copytree(PROJECT / name, folder / "promptci" / name, ignore=shutil.ignore_patterns("__pycache__"))
    action = (PROJECT / "action.yml").read_text().replace("image: Dockerfile", f"image: docker://{os.environ['IMAGE']}")
    (folder / "promptci/action.yml").write_text(action)
    environ = {"ARCHIVE": f"{folder}/${{{{ inputs.key }}}}.tar", "FOLDER": "${{ inputs.path }}"}
    for name, script in CACHE.items():
        (folder / "cache" / name).mkdir(parents=True)
        action = {
            "name": name,
            "inputs": {"key": {}, "path": {}},
            "outputs": {"cache-hit": {"value": "${{ steps.it.outputs.hit }}"}},
            "runs": {"using": "composite", "steps": [{"id": "it", "shell": "bash", "run": script, "env": environ}]},
        }
        (folder / "cache" / name / "action.yml").write_text(yaml.safe_dump(action))


class Act:
    """The Docker action's job runs in a container, and the native action's on this machine."""

    def __init__(self, native, actions, gitea, environ, folder):
        self.native, self.actions, self.gitea, self.environ, self.folder = native, actions, gitea, environ, folder
        self._run_ids = count(1)

    def pull_request(self, **inputs):
        branch = self.gitea.repo.git("branch", "--show-current")
        [pull] = self.gitea.api("pulls") or [self.gitea.api("pulls", "POST", title="Edit", head=branch, base="main")]
        pull["head"]["sha"] = self.gitea.repo.git("rev-parse", "HEAD")  # Gitea learns of a push a little later.
        return self.run("pull_request", {"action": "synchronized", "pull_request": pull}, **inputs)

    def run(self, event, payload=None, **inputs):
        run_id, commit = next(self._run_ids), self.gitea.repo.git("rev-parse", "HEAD")
        folder = self.folder / f"job-{run_id}"
        (workspace := folder / "workspace").mkdir(parents=True)
        show = "echo outputs: verdict=${{ steps.it.outputs.verdict }} regressed=${{ steps.it.outputs.regressed }}"
        steps = [
            {"run": CHECKOUT, "env": {"TOKEN": "${{ github.token }}", "COMMIT": commit}},
            {
                "id": "it",
                "uses": "OWNER/promptci/native@v1" if self.native else "OWNER/promptci@v1",
                "with": {name.replace("_", "-"): value for name, value in inputs.items()},
                "env": self.environ,
            },
            {"if": "always()", "run": show},
        ]
        workflow = {"name": self.gitea.name, "on": event, "jobs": {"promptci": {"runs-on": "it", "steps": steps}}}
        (folder / "promptci.yml").write_text(yaml.safe_dump(workflow))
        (folder / "event.json").write_text(json.dumps({"repository": self.gitea.api(), **(payload or {})}))
        variables = {
            "GITEA_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.gitea.url,
            "GITHUB_API_URL": f"{self.gitea.url}/api/v1",
            "GITHUB_REPOSITORY": self.gitea.name,
            "GITHUB_RUN_ID": run_id,
            "SHA_REF": commit,
        }
        command = [
            *shlex.split(os.environ["ACT"]),
            *(
                event,
                "--bind",
                "--pull=false",
                f"--workflows={folder}/promptci.yml",
                f"--eventpath={folder}/event.json",
            ),
            f"--platform=it={'-self-hosted' if self.native else os.environ['IMAGE']}",
            f"--local-repository=OWNER/promptci@v1={self.actions}/promptci",
            f"--local-repository=actions/cache@v5={self.actions}/cache",
            f"--secret=GITHUB_TOKEN={self.gitea.token}",
            *(f"--env={name}={value}" for name, value in variables.items()),
        ]
        done = subprocess.run(
            command, cwd=workspace, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
        )
        print(done.stdout)
        return Job(done.returncode == 0, done.stdout)
