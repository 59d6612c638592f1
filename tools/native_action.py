"""Prints native/action.yml: the inputs and outputs of action.yml, with steps in place of the image."""

import re
from pathlib import Path

HEADER = "# Written by `make docs`, from action.yml and tools/native_action.py.\n"
START = 'python3 -I -S -u "$GITHUB_ACTION_PATH/start.py"'
MISSING = "steps.packages.outputs.present != 'true'"
CACHE = """with:
        key: ${{ steps.packages.outputs.key }}
        path: ${{ steps.packages.outputs.folder }}"""
FOLDER = "PROMPTCI_PACKAGES: ${{ steps.packages.outputs.folder }}"
RUNS = f"""
runs:
  using: composite
  steps:
    - id: packages
      shell: bash
      run: {START} locate

    - id: cache
      if: {MISSING}
      uses: actions/cache/restore@v5
      {CACHE}

    - id: install
      if: {MISSING} && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: {START} install "$PROMPTCI_PACKAGES"
      env:
        {FOLDER}

    # Saved now, since actions/cache alone would save nothing after a red verdict.
    - if: steps.install.outcome == 'success'
      uses: actions/cache/save@v5
      {CACHE}

    # `exec` lets a cancellation reach promptci, so that it can settle the budget.
    - id: promptci
      shell: bash
      run: exec {START} run "$PROMPTCI_PACKAGES"
      env:
        {FOLDER}
        PROMPTCI_INPUTS: ${{{{ toJSON(inputs) }}}}
"""


def native_action() -> str:
    source = (Path(__file__).parent.parent / "action.yml").read_text(encoding="utf-8")
    inputs, heading, outputs = source.partition("\nruns:\n")[0].partition("\noutputs:\n")
    outputs = re.sub(r"(?m)^  ([\w-]+):$", r"\g<0>\n    value: ${{ steps.promptci.outputs.\1 }}", outputs)
    return HEADER + inputs.replace("name: promptci", "name: promptci, native", 1) + heading + outputs + RUNS


if __name__ == "__main__":
    print(native_action(), end="")
