"""Tells a final answer from text that tries to call a tool, in a form that does not run.

A tool's name alone is never enough: it has to stand where some model's call format puts it.
"""

import re

from harness_space.parsing.text_calls import SchemasByTool

_NAME_KEY = r"""["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*+:\s*+"""
_NAMED_IN_JSON = _NAME_KEY + r"""["'](?:functions\.)?NAME["']"""
# A tool's schema has `parameters` too, and an answer may quote one.
_ARGUMENTS_KEY = re.compile(
    r"""["'](?:arguments|args|parameters|params|input|action_input|tool_input)["']\s*+:\s*+"""
    r"""(?!\{\s*+"(?:type"\s*+:\s*+"object"|properties"))[{"'\[n]"""
)
_LINE_START = r"^[ \t]*+"
_FORMS = (
    # JSON with the arguments beside the name, under the name, or after it.
    _NAMED_IN_JSON + r"""\s*+,\s*+["']ARGUMENT["']\s*+:""",
    r"""\{\s*+["']NAME["']\s*+:\s*+\{\s*+["']ARGUMENT["']""",
    _LINE_START + r"""NAME:?\s*+\{\s*+["']ARGUMENT["']""",
    # Tags: Qwen3-Coder and Llama, Claude and MiniMax, Cline.
    r"""<function=["']?NAME["']?>\s*+(?:<parameter|</function>|\{)""",
    r"""(?:invoke|<function|<tool) name=["']NAME["'][^<>]{0,80}>""",
    r"<NAME>\s*+(?:<ARGUMENT>|\{)",
    # Special tokens: Mistral, gpt-oss, Gemma, Kimi, and DeepSeek's two orders.
    r"\[TOOL_CALLS\]\s*+NAME\b",
    r"\bto=(?:functions\.)?NAME\s*+(?:<\||json|code|\{)",
    r"\bcall:NAME\{",
    r"\bfunctions\.NAME:\d",
    r"tool\u2581sep\uff5c>NAME\b",
    r"call\u2581begin\uff5c>NAME\b",
    # Python, and ReAct.
    r"(?:<function_calls>|<\|tool_call_start\|>|<\|python_tag\|>)\s*+\[?NAME\(",
    _LINE_START + r"(?:\[|print\()?NAME\(\s*+ARGUMENT\s*+=",
    r"""\A(?:```\w*+\s*+|`)?\[?NAME\((?:["'{][\s\S]*)?\)\]?\s*+`*+\Z""",
    _LINE_START + r"Action: *+NAME\s++Action Input:",
)


def attempted_tool(text: str, tools: SchemasByTool) -> str:
    """The shown name of a tool that `text` tries to call, or nothing."""
    for name, arguments in tools.items():
        if name in text and _tries_to_call(text, name, tuple(arguments)):
            return name
    return ""


def _tries_to_call(text: str, name: str, arguments: tuple[str, ...]) -> bool:
    words = {"NAME": re.escape(name), "ARGUMENT": f"(?:{'|'.join(map(re.escape, arguments))})"}

    def holds(form: str) -> bool:
        pattern = re.sub("NAME|ARGUMENT", lambda word: words[word[0]], form)
        return bool(re.search(pattern, text, re.MULTILINE))

    in_json = holds(_NAMED_IN_JSON) and _ARGUMENTS_KEY.search(text)
    return bool(in_json) or holds("|".join(_FORMS))
