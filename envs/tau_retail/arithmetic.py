"""The shop's calculator. It has no powers, so no expression takes long."""

import ast
import math
import operator
import re
from collections.abc import Callable

from harness_gym.envs.small.world import Refusal

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def calculate(expression: str) -> str:
    try:
        if re.fullmatch(r"[0-9+\-*/(). ]{1,1000}", expression):
            value = _value(ast.parse(expression.strip(), mode="eval").body)
            if math.isfinite(value):
                return str(round(value, 2))
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        pass
    raise Refusal("That has no value. Use only numbers, + - * / and parentheses.")


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(op=sign, operand=operand):
            return -_value(operand) if isinstance(sign, ast.USub) else _value(operand)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left), _value(right))
    raise ValueError("not arithmetic")
