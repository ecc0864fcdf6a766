"""Turns the examples in a problem's docstring into tests. They are all that a check may run."""

import ast
import re
import warnings

_ARROW = r"[ \t]*#?[ \t]*(?:==?>|->|\u279e|==?|(?:should )?returns?|\n)[ \t]*"
_TEST = """\
import math
got, wanted = {call}, {wanted}
close = type(got) is type(wanted) is float and math.isclose(got, wanted, abs_tol=1e-6)
assert close or got == wanted, f"gave {{got!r}}, not {{wanted!r}}"
"""


def examples(prompt: str, entry_point: str) -> dict[str, str]:
    """A test for each call that is written with literal arguments and a literal result."""
    tests = {}
    for found in re.finditer(rf"\b({entry_point} ?\(.*\)){_ARROW}(.+)", prompt):
        # A result may hold brackets too, so the shortest call that parses is the one meant.
        for end in re.finditer(rf"\)(?={_ARROW}(.+))", found[0]):
            call, wanted = _expression(found[0][: end.end()]), _expression(end[1].rstrip(" ."))
            if isinstance(call, ast.Call) and wanted is not None:
                values = [wanted, *call.args, *(keyword.value for keyword in call.keywords)]
                if isinstance(call.func, ast.Name) and all(map(_is_literal, values)):
                    shown = ast.unparse(call)
                    tests[shown] = _TEST.format(call=shown, wanted=ast.unparse(wanted))
                break
    return tests


def parsed(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _expression(text: str) -> ast.expr | None:
    match parsed(text.strip()):
        case ast.Module(body=[ast.Expr(value=value)]):
            return value
    return None


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True
