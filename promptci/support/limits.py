"""The sizes past which input is refused. docs/suites.md states them."""

MAX_FILE_BYTES = 64 << 20
MAX_IMAGE_BYTES = 10 << 20
MAX_CASES = 100_000
"""In one suite."""
MAX_DEPTH = 64
MAX_VALUES = 1_500_000
"""Keys and list items in one YAML file, or in one piece of JSON."""
MAX_CELLS = 2_000_000
"""In one dataset."""
MAX_WORKBOOK_ELEMENTS = 1_500_000
"""XML elements in one Excel workbook. A cell takes two to four."""
MAX_PYTHON_LIST_CHARACTERS = 500_000
"""In a list such as `['a', 'b']`. Python's parser needs hundreds of bytes for each item."""
MAX_ALIASED_CHARACTERS = 100_000_000
"""What the aliases (`*name`) in one YAML file expand to, in all."""
MAX_RENDERED_CHARACTERS = 8_000_000
"""From one template, for one test."""
MAX_TEMPLATE_STEPS = 1_000_000
"""Loop iterations and calls, in one template for one test."""
MAX_SUITE_CHARACTERS = 200_000_000
"""From all the templates of a suite."""
