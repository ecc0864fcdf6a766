"""The five canonical tools. Their descriptions name no tool and no argument."""

from dataclasses import replace

from harness_space import ToolSpec


def _text(description: str) -> dict[str, str]:
    return {"type": "string", "description": description}


BASH = ToolSpec(
    "execute_bash",
    "Run a line or script in a bash shell. The shell persists: its folder, variables and "
    "background jobs carry over between calls. It has no terminal and no network.",
    {"command": _text("What bash should run.")},
)
EDITOR = ToolSpec(
    "file_editor",
    "View, create or edit a text file, or list a folder.",
    {
        "command": {
            **_text(
                "view shows a file with line numbers, or lists a folder. create writes a whole "
                "file, replacing any that exists. str_replace swaps a passage that occurs exactly "
                "once. insert adds lines."
            ),
            "enum": ["view", "create", "str_replace", "insert"],
        },
        "path": _text("The file or folder, absolute or relative to the workspace."),
        "file_text": _text("For create: the whole content."),
        "old_str": _text("For str_replace: the exact passage to take out."),
        "new_str": _text("For str_replace and insert: the text to put in."),
        "insert_line": {
            "type": "integer",
            "description": "For insert: the line to insert after; 0 is the top of the file.",
        },
        "view_range": {
            "type": "array",
            "items": {"type": "integer"},
            "description": "For view: the first and last line to show, from 1; -1 is the end.",
        },
    },
    optional=("file_text", "old_str", "new_str", "insert_line", "view_range"),
)
PYTHON = ToolSpec(
    "execute_python",
    "Run a Python 3 program in the shell's current folder and show what it prints. Each call "
    "starts a new interpreter, so only files carry over.",
    {"code": _text("The program's source.")},
)
SEARCH = ToolSpec(
    "search",
    "Find the workspace files and saved web pages that best match some words, with the matching "
    "lines. There is no network, so this does not cover the live web.",
    {"query": _text("The words to look for.")},
)
FETCH = ToolSpec(
    "web_fetch",
    "Show a web page that was saved with this task, or a workspace file given as file://. There is "
    "no network, so no other page can be had.",
    {"url": _text("The page's address.")},
)

TOOLS = (BASH, EDITOR, PYTHON, SEARCH, FETCH)

LIVE_SEARCH = replace(
    SEARCH, description="Look up some words on the live web, and list the pages that match."
)
LIVE_FETCH = replace(
    FETCH,
    description="Show a live web page from one of the permitted hosts, a page that was saved with "
    "this task, or a workspace file given as file://.",
)

# For a sandbox whose programs have a network.
ONLINE_BASH = replace(BASH, description=BASH.description.replace(" and no network", ""))
SAVED_SEARCH = replace(
    SEARCH, description=SEARCH.description.replace("There is no network, so this", "This")
)
SAVED_FETCH = replace(
    FETCH, description=FETCH.description.replace("There is no network, so no", "No")[:-1] + " here."
)
ONLINE_TOOLS = (ONLINE_BASH, EDITOR, PYTHON, SAVED_SEARCH, SAVED_FETCH)
