"""The steps of native/action.yml: `locate`, `install` and `run`.

They run on the job's own Python, with `-I -S`, which hides the packages that the job installed. promptci's own are in
a folder that only this process imports from. The team's code runs in child processes of the same Python, without those
flags, so it sees the job's packages and none of promptci's.
"""

import hashlib
import json
import os
import sys
import sysconfig
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
LOCK = PROJECT / "locks/image.txt"


def locate():
    """Outputs the cache's key, and the folder that it holds."""
    sources = (path for path in (PROJECT / "promptci").rglob("*") if "__pycache__" not in path.parts)
    contents = hashlib.sha256()
    for path in (Path(__file__), LOCK, *sorted(filter(Path.is_file, sources))):
        contents.update(path.name.encode() + path.read_bytes())
    # Wheels are chosen by the version of the C library, or of macOS, too.
    system = os.uname().release.partition(".")[0] if sys.platform == "darwin" else _c_library()
    python = f"{sys.implementation.cache_tag}{sys.abiflags}-{sysconfig.get_platform()}-{system}"
    key = f"promptci-packages-{python}-{contents.hexdigest()[:16]}"
    folder = Path(os.environ["RUNNER_TEMP"], key)
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        print(f"key={key}\nfolder={folder}\npresent={json.dumps(folder.exists())}", file=outputs)


def _c_library():
    import platform

    return "".join(platform.libc_ver())


def install(folder):
    import shutil
    import subprocess

    print("Installing promptci, for the cache to keep.")
    # An interrupted installation must not be taken for a whole one.
    partial = folder + ".partial"
    shutil.rmtree(partial, ignore_errors=True)
    # A virtual environment that uv made has no pip, but the Python behind it has.
    pip = [sys._base_executable, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
    locked = ["--no-deps", "--require-hashes", "--only-binary", ":all:", "--requirement", LOCK]
    if subprocess.call([*pip, *locked, "--target", partial], env=dict(os.environ, PIP_REQUIRE_VIRTUALENV="0")):
        sys.exit("::error::pip could not install promptci's packages. It needs PyPI, or a mirror in PIP_INDEX_URL.")
    shutil.copytree(PROJECT / "promptci", Path(partial, "promptci"), ignore=shutil.ignore_patterns("__pycache__"))
    # Unchecked bytecode stays in use when restoring the cache changes the files' dates.
    compiler = ["-m", "compileall", "-qq", "-j", "0", "--invalidation-mode", "unchecked-hash"]
    subprocess.call([sys.executable, "-I", "-S", *compiler, partial])
    shutil.rmtree(folder, ignore_errors=True)  # A cache that could not be restored may have left a part.
    os.rename(partial, folder)


def run(folder):
    # The runner sets INPUT_* only for other kinds of action. All inputs come as one, so that a misspelt one is seen.
    for name, value in json.loads(os.environ.pop("PROMPTCI_INPUTS", "{}")).items():
        os.environ[f"INPUT_{name.upper()}"] = value
    sys.path.append(folder)
    from promptci.cli.main import start

    start(["github"])


if __name__ == "__main__":
    if sys.version_info < (3, 11) or os.name != "posix":
        sys.exit(
            "::error::promptci needs Linux or macOS, and Python 3.11 or newer: add actions/setup-python before it."
        )
    {"locate": locate, "install": install, "run": run}[sys.argv[1]](*sys.argv[2:])
