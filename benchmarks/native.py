"""The native action from its first step to the verdict, on a pull request that changes only the README.

python -m benchmarks.native. The job's Python is `python3` on the PATH. Needs PyPI and zstd.
`tar --zstd` stands in for actions/cache, which uses it too.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import yaml

from benchmarks.measure import measure
from tests.fakes.github import TOKEN, FakeGitHub
from tests.fakes.runner import Runner
from tests.repo import PROJECT, Repo
from tests.verdicts.shop import PATH, case, suite

WARM_ROUNDS = 5
STEPS = {step.get("id"): step for step in yaml.safe_load((PROJECT / "native/action.yml").read_text())["runs"]["steps"]}


class Seconds(NamedTuple):
    elapsed: float
    processor: float


def one_job(runner: Runner, archive: Path) -> dict[str, Seconds]:
    job = runner.job(runner.pull_request())
    environ = os.environ | job.environ | {"OLLAMA_HOST": "http://127.0.0.1:9", "PIP_NO_CACHE_DIR": "1"}
    environ |= {"RUNNER_TEMP": str(job.folder)}
    environ |= {"GITHUB_ACTION_PATH": str(PROJECT / "native"), "PROMPTCI_INPUTS": json.dumps({"github-token": TOKEN})}

    def seconds(script: str) -> Seconds:
        before = sum(os.times()[2:4])
        elapsed = measure(["bash", "-e", "-c", script], job.workspace, environ).seconds
        return Seconds(elapsed, sum(os.times()[2:4]) - before)

    times = {"find the key": seconds(STEPS["packages"]["run"])}
    [folder] = (line[7:] for line in (job.folder / "output").read_text().splitlines() if line.startswith("folder="))
    environ["PROMPTCI_PACKAGES"] = folder
    if archive.exists():
        times["restore"] = seconds(f"mkdir {folder} && tar --zstd -xf {archive} -C {folder}")
    else:
        times["install"] = seconds(STEPS["install"]["run"])
        times["save"] = seconds(f"tar --zstd -cf {archive} -C {folder} .")
    times["run"] = seconds(STEPS["promptci"]["run"])
    assert job.result(0, "").outputs["verdict"] == "pass"
    subprocess.run(["rm", "-r", folder], check=True)
    return times


def show(name: str, jobs: list[dict[str, Seconds]]) -> None:
    for clock in Seconds._fields:
        steps = {step: median(getattr(job[step], clock) for job in jobs) for step in jobs[0]}
        parts = ", ".join(f"{step} {seconds:.2f}" for step, seconds in steps.items())
        print(f"{name}, {clock}: {sum(steps.values()):.2f} s ({parts})", flush=True)


def main() -> None:
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "bench", f"GIT_{role}_EMAIL": "bench@example.invalid"}
    with tempfile.TemporaryDirectory() as scratch:
        repo, archive = Repo(Path(scratch, "repo")), Path(scratch, "cache.tzst")
        repo.write(PATH, suite(*(case(f"case {number}") for number in range(20))))
        repo.commit()
        repo.git("switch", "--quiet", "--create", "topic")
        repo.write("README.md", "Hello")
        repo.commit()
        with FakeGitHub(repo.root) as github:
            runner = Runner(repo, github, Path(scratch, "runner"))
            show("cold", [one_job(runner, archive)])
            show("warm", [one_job(runner, archive) for _ in range(WARM_ROUNDS)])
        print(f"the cache: {archive.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
