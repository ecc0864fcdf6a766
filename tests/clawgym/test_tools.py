import json

import pytest

from harness_space.tools.passages import replace_passage
from support.playing import BASE, use
from support.tasks import write_task

PAGES = {"https://example.org/tides/": "Spring tides\nThe highest tide is 5.2 m."}


@pytest.fixture
def env(make, tmp_path):
    inputs = {"notes/a.txt": "one\ntwo tides\nthree", "b.txt": "same\nsame\n"}
    task = write_task(tmp_path / "task", inputs=inputs)
    (task / "pages.json").write_text(json.dumps(PAGES))
    env = make(tasks=task)
    env.reset(options={"harness": BASE})
    return env


def edit(env, command, path, **arguments):
    return use(env, "file_editor", command=command, path=path, **arguments)


def cat(env, path):
    return use(env, "execute_bash", command=f"cat {path}").output


def test_view(env):
    assert edit(env, "view", ".").output == "b.txt\nnotes/\nnotes/a.txt"
    assert edit(env, "view", "notes/a.txt", view_range=[2, -1]).output == (
        "     2\ttwo tides\n     3\tthree"
    )
    assert "lines 1 to 3" in edit(env, "view", "notes/a.txt", view_range=[9, 12]).output
    assert "No such file" in edit(env, "view", "absent").output


def test_create_replace_and_insert(env):
    edit(env, "create", "new/c.txt", file_text="a long first text")
    edit(env, "create", "new/c.txt", file_text="café\nend")
    edit(env, "str_replace", "new/c.txt", old_str="café", new_str="tea")
    edit(env, "insert", "new/c.txt", insert_line=0, new_str="top")
    edit(env, "insert", "new/c.txt", insert_line=3, new_str="bottom\n")
    assert cat(env, "new/c.txt") == "top\ntea\nend\nbottom\n"


@pytest.mark.parametrize(("old", "says"), [("same", "2 times"), ("other", "does not occur")])
def test_an_unclear_replacement_changes_nothing(env, old, says):
    result = edit(env, "str_replace", "b.txt", old_str=old, new_str="x")
    assert (result.status, says in result.output) == ("failed", True)
    assert cat(env, "b.txt") == "same\nsame\n"


def test_an_edit_keeps_line_ends_other_encodings_and_the_mode(env):
    use(env, "execute_bash", command=r"printf 'caf\xe9\r\na\r\nb\r\n' > old; chmod 750 old")
    edit(env, "str_replace", "old", old_str="a\nb", new_str="c\nd")
    check = r"printf 'caf\xe9\r\nc\r\nd\r\n' | cmp - old && stat -c %a old"
    assert use(env, "execute_bash", command=check).output == "750\n"


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a\r\nb\r\n", "a", "x\ny", "x\r\ny\r\nb\r\n"),
        ("a\r\nb", "b", "x\ny", "a\r\nx\r\ny"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"),
        ("a\nb\r\n", "b", "x\ny", "a\nx\r\ny\r\n"),
        ("a\r\nb\r\n", "a\r\nb\r\n", "a\nb\n", "a\nb\n"),
    ],
)
def test_new_lines_end_as_their_neighbours_do(text, old, new, expected):
    assert replace_passage(text, old, new) == expected


def test_search_covers_pages_and_the_workspace_as_it_is_now(env):
    found = use(env, "search", query="Highest TIDES").output
    assert found.startswith("There is no network.")
    assert found.index("https://example.org/tides/") < found.index("notes/a.txt\n  2: two tides")
    assert "Nothing matches" in use(env, "search", query="walrus").output
    edit(env, "create", "zoo.md", file_text="A walrus.")
    assert "zoo.md" in use(env, "search", query="walrus").output


def test_fetch(env):
    assert "5.2 m" in use(env, "web_fetch", url="http://EXAMPLE.org/tides#spring").output
    assert use(env, "web_fetch", url="file://b.txt").output == "same\nsame\n"
    refused = use(env, "web_fetch", url="https://example.org/other")
    assert (refused.status, "There is no network" in refused.output) == ("failed", True)
