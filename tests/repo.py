"""A real git repository, and the command line run inside it."""

import json
import os
import subprocess
import sys
import textwrap
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import yaml
from click.testing import CliRunner

from promptci.cli.main import main

PROJECT = Path(__file__).parent.parent


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @cached_property
    def record(self):
        """With `--json`."""
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    @property
    def cases(self):
        return {case["name"]: case for case in self.record["cases"]}

    @property
    def statuses(self):
        return {name: case["status"] for name, case in self.cases.items()}

    @property
    def changes(self):
        return {name: case.get("change") for name, case in self.cases.items()}


class Repo:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def write(self, path, content):
        """Text is dedented, bytes are written as they are, and other data becomes YAML."""
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        elif not isinstance(content, bytes):
            content = yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True).encode()
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new).encode())

    def commit(self, message="change"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def promptci(self, *arguments, env=None, input=None):
        """Run the command line in this process, which saves importing an SDK for every test."""
        with chdir(self.root), patch.dict(os.environ):
            done = CliRunner().invoke(
                main, list(map(str, arguments)), env=env, input=input, catch_exceptions=False, prog_name="promptci"
            )
        return Result(done.exit_code, done.stdout, done.stderr)

    def run(self, *arguments, **options):
        return self.promptci("run", "--json", *arguments, **options)

    def compare(self, *arguments, **options):
        return self.promptci("compare", "--json", *arguments, **options)

    def spawn(self, *arguments, env=None):
        """Start the command line as a process of its own, for signals and kills."""
        return subprocess.Popen(
            [sys.executable, "-m", "promptci", *map(str, arguments)],
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
