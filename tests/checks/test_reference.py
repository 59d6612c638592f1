import inspect
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from promptci.checks.registry import all_checks, parse_check
from tests.checks.table import write_suite
from tests.repo import PROJECT
from tools.checks_page import page


def test_the_page_is_current():
    assert (PROJECT / "docs/checks.md").read_text(encoding="utf-8") == page(), "run `make docs`"


@pytest.mark.parametrize("name", all_checks())
def test_every_check_has_an_example_that_parses_and_explains_its_options(name):
    check = all_checks()[name]
    example = re.search(r"```yaml\n(.*?)```", inspect.cleandoc(check.__doc__), re.DOTALL)[1]

    assert check in {type(parse_check(entry)[0]) for entry in yaml.safe_load(example)}
    assert [
        option for option, schema in check.model_json_schema()["properties"].items() if "description" not in schema
    ] == []


def test_the_pages_new_check_needs_only_its_own_file(repo, provider, tmp_path):
    shutil.copytree(PROJECT / "promptci", tmp_path / "copy/promptci")
    source = re.search(r"```python\n(class MaxExclamations.*?)```", page(), re.DOTALL)[1]
    imports = "from promptci.checks.base import Finding, Rule\nfrom promptci.core.sample import Sample\n"
    (tmp_path / "copy/promptci/checks/families/tone.py").write_text(imports + source)
    provider.answer = lambda call: "Wow!!"
    write_suite(repo, ["max_exclamations: 1"], model="ollama/small")

    process = repo.spawn("run", env={"PYTHONPATH": str(tmp_path / "copy")})
    output = "".join(process.communicate())

    assert process.returncode == 1
    assert "to have at most 1 exclamation marks" in output


def test_knowing_every_check_imports_no_heavy_library():
    code = "import sys; from promptci.checks.registry import all_checks; all_checks(); print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert {"anthropic", "openai", "jsonschema", "jsonpath", "regex", "aiohttp", "genai_prices"}.isdisjoint(loaded)
