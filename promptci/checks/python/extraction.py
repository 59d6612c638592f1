"""Find the Python in an answer, and compile it. Nothing here runs it."""

import ast
import re
import textwrap
import warnings

_BLOCK = re.compile(
    r"^(?P<indent>[ \t]*+)(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<language>[\w+-]*+)[^\n`]*+\n(?P<code>.*?)"
    # A fence that is indented further belongs to a docstring. Models also close a block on its last line, or never.
    r"(?:(?:^(?P=indent) {0,3}|^|(?<=[^\s`~]))(?P=fence)[`~]*+[ \t]*+$|\Z)",
    re.MULTILINE | re.DOTALL,
)
_DEFINITION = re.compile(r"^(?:async def|def|class) (?!test_|Test)", re.MULTILINE)


def parse(code: str) -> ast.Module:
    """Raises `SyntaxError` for anything that Python would refuse to load."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(code)
            compile(module, "<code>", "exec", dont_inherit=True)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None
    return module


def extract_code(answer: str) -> str:
    """The answer itself, or its Python blocks up to the last that defines something: later ones are demos."""
    answer = answer.replace("\r\n", "\n")
    bare = textwrap.dedent(answer).strip("\n")
    blocks = list(_BLOCK.finditer(answer))
    if not blocks or _compiles(bare):
        return bare
    named = [block for block in blocks if re.fullmatch(r"py(thon)?3?", block["language"].lower())]
    chosen = named or [block for block in blocks if not block["language"]]
    codes = [textwrap.dedent(block["code"]).strip("\n") for block in chosen]
    codes = [code for code in codes if not code.startswith(">>>")]
    last = max((index for index, code in enumerate(codes) if _DEFINITION.search(code)), default=0)
    return "\n\n".join(codes[: last + 1])


def does_something(module: ast.Module) -> bool:
    """Whether it is real code. Prose such as `Sorry`, `42` or `Answer: no` compiles too, but does nothing."""
    return any(not _is_inert(statement) for statement in module.body)


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Call)
    return isinstance(statement, ast.AnnAssign) and statement.value is None


def _compiles(code: str) -> bool:
    try:
        parse(code)
    except SyntaxError:
        return False
    return True
