"""The parts of a script that some functions depend on.

A script also starts the run and prints its result, and an edit there must not stop a resume.
"""

import ast
from collections.abc import Collection, Iterator
from copy import copy
from types import CodeType

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def parts_used(
    script: ast.Module, defined_here: Collection[CodeType], all_used: Collection[CodeType]
) -> list[ast.AST]:
    """The functions, the calls that made them, and whatever sets a name that any of those read."""
    lines = {code.co_firstlineno for code in defined_here}
    paths = [code.co_qualname.split(".") for code in all_used]
    makers, functions = {name for path in paths for name in path[:-1]}, {p[-1] for p in paths}
    nodes = list(ast.walk(script))
    chosen: list[ast.AST] = [
        node
        for node in nodes
        if (isinstance(node, _Function) and _first_line(node) in lines)
        or (isinstance(node, ast.ClassDef) and node.name in makers)
        or (isinstance(node, ast.Call) and _makes(node, makers, functions))
    ]
    waiting = {node: _names_set(node) for node in nodes if isinstance(node, ast.stmt)}
    read: set[str] = set()
    new = chosen
    while new:
        read.update(*map(_names_read, new))
        # What they decorate is used too.
        read.update(node.name for node in new if isinstance(node, _Definition))
        found = [node for node, names in waiting.items() if names & read]
        waiting = {node: names for node, names in waiting.items() if not names & read}
        new = [_heading(node) for node in found]
        chosen = chosen + new
    return sorted(chosen, key=lambda node: vars(node)["lineno"])


def _first_line(function: _Function) -> int:
    return min(each.lineno for each in [function, *getattr(function, "decorator_list", ())])


def _makes(call: ast.Call, makers: set[str], functions: set[str]) -> bool:
    if (called := _last_name(call.func)) == "partial" and call.args:
        return _last_name(call.args[0]) in functions
    return called in makers


def _last_name(node: ast.AST) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def _heading(node: ast.stmt) -> ast.stmt:
    """A block without its statements, each of which is chosen by itself."""
    if isinstance(node, _Definition):
        return node
    heading = copy(node)
    vars(heading).update({block: [] for block in _BLOCKS if hasattr(node, block)})
    return heading


def _names_read(node: ast.AST) -> set[str]:
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    return names - _locals(node)


def _locals(node: ast.AST) -> set[str]:
    if not isinstance(node, _Function):
        return set()
    inside = list(ast.walk(node))
    outer = {
        n for each in inside if isinstance(each, ast.Global | ast.Nonlocal) for n in each.names
    }
    stored = {e.id for e in inside if isinstance(e, ast.Name) and isinstance(e.ctx, ast.Store)}
    # `lambda rate=rate` reads the name that it also binds.
    defaults = {each.id for each in ast.walk(node.args) if isinstance(each, ast.Name)}
    return (stored | {each.arg for each in inside if isinstance(each, ast.arg)}) - outer - defaults


def _names_set(statement: ast.stmt) -> set[str]:
    """Those that it binds, or may change in place."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, _Definition):
        # A decorator may put it in a table.
        tables = (name for each in statement.decorator_list for name in _base(each))
        changed = {name for each in ast.walk(statement) for name in _changed_by(each)}
        return {statement.name, *tables, *(changed - _locals(statement))}
    return {name for each in ast.walk(statement) for name in _changed_by(each)}


def _changed_by(node: ast.AST) -> Iterator[str]:
    if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        yield from _base(node)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield from _base(node.value)


def _base(node: ast.AST) -> Iterator[str]:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    if isinstance(node, ast.Name) and node.id != "print":
        yield node.id
