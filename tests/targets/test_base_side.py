"""The base runs the base's code, however the working tree is installed."""

import json
import subprocess
import venv
from pathlib import Path

import pytest

from promptci.workspace.checkout import Checkout
from tests.targets.apps import assert_regressed, program, sample, write_app, write_suite

# The shape of the import hooks that setuptools and hatchling install.
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {package!r} + "/__init__.py")
sys.meta_path.append(Finder)
"""


@pytest.fixture
def shop(repo):
    """A project with a `src` layout, whose working tree has an edit that the base must not see."""
    repo.write(".gitignore", ".venv\n")
    repo.write("pyproject.toml", "")
    repo.write("src/shop/__init__.py", "")
    repo.write("src/shop/policy.py", "TEXT = '30 days'")
    repo.write("app.py", "from shop.policy import TEXT\nimport library\nprint(TEXT)")
    write_suite(repo, {"min_length": 1}, unmetered=True, command=[".venv/bin/python", "app.py"])
    repo.commit()
    repo.write("src/shop/policy.py", "TEXT = 'a while'")
    venv.create(repo.root / ".venv", symlinks=True)
    site = next(repo.root.glob(".venv/lib/*/site-packages"))
    (site / "library.py").touch()
    return site


@pytest.mark.parametrize("install", ["path file", "import hook", "copy", "PYTHONPATH", "symlink"])
def test_each_side_imports_its_own_code(repo, shop, install):
    source = repo.root / "src"
    if install == "path file":
        (shop / "shop.pth").write_text(str(source))
    elif install == "import hook":
        (shop / "shop_finder.py").write_text(FINDER.format(package=str(source / "shop")))
        (shop / "shop.pth").write_text("import shop_finder")
    elif install == "symlink":
        (shop / "shop").symlink_to(source / "shop")
    elif install == "copy":
        repo.write(shop / "shop/__init__.py", "")
        repo.write(shop / "shop/policy.py", "TEXT = 'stale'")
        repo.write(shop / "shop-1.dist-info/RECORD", "shop/__init__.py,,\nshop/policy.py,,\n")
        repo.write(shop / "shop-1.dist-info/direct_url.json", json.dumps({"url": repo.root.as_uri(), "dir_info": {}}))

    result = repo.compare(env={"PYTHONPATH": str(source) if install == "PYTHONPATH" else None})

    assert [sample(result, side)["text"] for side in ("base", "head")] == ["30 days", "a while"]


def test_a_module_that_only_the_head_has_is_not_lent_to_the_base(repo, shop):
    (shop / "shop.pth").write_text(str(repo.root / "src"))
    repo.write("app.py", "import shop.extra; print('30 days')")
    repo.commit()
    repo.write("src/shop/extra.py", "")

    result = repo.compare()

    assert (result.code, result.record["verdict"], result.changes) == (3, "incomplete", {"refund": "undecided"})
    assert "on base" in result.cases["refund"]["reason"]


def test_a_base_that_crashes_on_its_answer_does_not_hold_up_the_fix(repo, provider):
    write_app(repo, "print(int(ask('30 days')))")
    repo.commit()
    write_app(repo, "print(ask('30 days'))")

    result = repo.compare()

    assert (result.code, result.changes) == (0, {"refund": "added"})


def test_the_base_shares_dependencies_but_not_workspace_packages_or_build_output(repo):
    repo.write(".gitignore", "node_modules\ndist\n")
    repo.write("packages/policy/text", "old ")
    script = f"cat node_modules/sdk/name node_modules/@shop/policy/text {repo.root}/packages/policy/text dist/built; :"
    write_suite(repo, {"min_length": 1}, unmetered=True, command=["sh", "-c", script])
    repo.commit()
    repo.write("packages/policy/text", "new ")
    repo.write("dist/built", "built")
    repo.write("node_modules/sdk/name", "sdk ")
    (repo.root / "node_modules/@shop").mkdir()
    (repo.root / "node_modules/@shop/policy").symlink_to("../../packages/policy")
    index = (repo.root / ".git/index").read_bytes()

    result = repo.compare()

    assert [sample(result, side)["text"] for side in ("base", "head")] == ["sdk old old ", "sdk new new built"]
    assert (repo.read("node_modules/sdk/name"), (repo.root / ".git/index").read_bytes()) == ("sdk ", index)


def test_the_base_has_its_own_commit_of_a_submodule(repo, tmp_path):
    library = type(repo)(tmp_path / "library")
    library.write("text", "old")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "library")
    write_suite(repo, {"min_length": 1}, unmetered=True, command=["cat", "library/text"])
    repo.commit()
    repo.write("library/text", "new")

    result = repo.compare()

    assert [sample(result, side)["text"] for side in ("base", "head")] == ["old", "new"]


BACKENDS = {
    "setuptools": ("setuptools.build_meta", ""),
    "setuptools hook": ("setuptools.build_meta", '[tool.setuptools]\npackages=["shop"]\npackage-dir={shop="src/shop"}'),
    "hatchling": ("hatchling.build", ""),
    "hatchling hook": ("hatchling.build", "[tool.hatch.build]\ndev-mode-exact = true"),
}


@pytest.mark.install
@pytest.mark.parametrize(
    ("backend", "options"),
    [*((name, "-e") for name in BACKENDS), ("setuptools", "-C editable_mode=strict -e"), ("setuptools", "")],
)
def test_an_application_that_pip_installed(repo, provider, backend, options):
    builder, settings = BACKENDS[backend]
    project = f"""
        [build-system]
        requires = ["{backend.split()[0]}"]
        build-backend = "{builder}"
        [project]
        name = "shop"
        version = "1"
        scripts = {{shop = "shop.main:main"}}
    """
    repo.write("pyproject.toml", f"{project}\n{settings}\n")
    repo.write(".gitignore", ".venv\nbuild\n*.egg-info\n")
    repo.write("src/shop/__init__.py", "")
    repo.write("src/shop/policy.py", "TEXT = '30 days'")
    repo.write("src/shop/main.py", program("from shop.policy import TEXT\ndef main(): print(ask(ask(TEXT)))"))
    write_suite(repo, command=[".venv/bin/shop"])
    repo.commit()
    repo.write("src/shop/policy.py", "TEXT = 'a while'")
    venv.create(repo.root / ".venv", symlinks=True, with_pip=True)
    pip = [repo.root / ".venv/bin/pip", "install", "--quiet", *options.split(), repo.root]
    subprocess.run(pip, check=True)

    assert_regressed(repo.compare())


@pytest.mark.parametrize(
    ("given", "moved"),
    [
        ("/app:/app/src:/app/.venv/bin", "/base:/base/src:/app/.venv/bin"),
        ("--config=/app/a.toml file:///app/b", "--config=/base/a.toml file:///base/b"),
        ("/usr/app /apple /app-2 http://app:80 db:5432/app", "/usr/app /apple /app-2 http://app:80 db:5432/app"),
    ],
)
def test_only_paths_into_the_working_tree_move(given, moved):
    assert Checkout(Path("/app"), Path("/base"), (), (Path("/app/.venv"),)).relocate(given) == moved
