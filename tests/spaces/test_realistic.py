"""The `realistic` space: the same work gets the same score, and each shape does what it says."""

import json
from itertools import product

import pytest

from harness_gym.envs.clawgym.starter import StarterTasks
from harness_gym.envs.sandbox import WORKSPACE
from harness_space import ToolCall, harness_set
from support.chat import block, call, last_result, tool_names
from support.playing import bash, play, use
from support.tally import tally_env

STARTER = StarterTasks()
LONG = "".join(f"{number:05}\n" for number in range(1000))
AWKWARD = 'it\'s "$HOME" `x` \\n {{ 7 }} é\nEOF\n*** End Patch\n</parameter>\n</function>\n\n'


def named(**levels):
    return "".join(f"{key}{levels.get(key, 0)}" for key in "STOCWP")


def edit(command, path, **arguments):
    return ToolCall("file_editor", {"command": command, "path": path, **arguments})


def tally(**levels):
    env = tally_env(space="realistic", harnesses=named(**levels))
    env.reset(seed=0)
    return env


def said(env, text):
    return last_result(env.step(env.action_for("say_back", text=text))[0])


@pytest.fixture
def start(make):
    def started(**levels):
        env = make(space="realistic", harnesses=named(**levels))
        env.reset(seed=0)
        return env

    return started


def patched(env, *lines):
    patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    env.step(call("apply_patch", {"input": patch}))
    return env.unwrapped.episode.dialogue.steps[-1].calls[0]


def test_starter_tasks_are_solved_under_the_training_harnesses(make):
    """tests/heavy/spaces does this under all 486."""
    env = make(space="realistic")
    for task, harness in zip(env.unwrapped.task_ids, env.unwrapped.harnesses, strict=False):
        assert play(env, STARTER.solution(task), task=task, harness=harness.name)[1] == 1, harness


def test_a_family_with_other_tools_scores_the_same_under_all_486():
    env = tally_env(space="realistic")
    calls = [ToolCall("add_to_tally", {"amount": 7}), ToolCall("say_back", {"text": LONG})]
    harnesses = harness_set("all", "realistic")
    assert len(harnesses) == 486
    for harness in harnesses:
        seen, reward = play(env, calls, task="t0", harness=harness.name)
        assert (reward, seen[-1][1]["turn"], seen[-1][1]["end_reason"]) == (0.35, 3, "answer")
        assert seen[-1][1]["segment"] == ("C0" not in harness.name)


def test_the_text_half_is_a_space_with_an_array_of_its_own():
    assert [h.name[-2:] for h in harness_set("train", "realistic-text")] == ["P1"] * 18


def test_every_canonical_call_leaves_the_same_files_under_every_interface(make, backend):
    calls = [
        bash("rm -rf ./*; printf 'a\\r\\nb\\r\\n' > dos.txt; mkdir away; cd away"),
        edit("create", "new dir/it's.txt", file_text=AWKWARD),
        edit("create", "bare.txt", file_text="one two\nthree"),
        edit("create", f"{WORKSPACE}/empty.txt", file_text=""),
        edit("str_replace", "bare.txt", old_str="two\nth", new_str=AWKWARD),
        edit("str_replace", "bare.txt", old_str="one "),
        edit("str_replace", "dos.txt", old_str="a\nb", new_str="c\nd"),
        edit("insert", "dos.txt", insert_line=1, new_str="e"),
        edit("insert", "bare.txt", insert_line=7, new_str="last"),
        edit("view", "bare.txt", view_range=[2, -1]),
        edit("view", "."),
        ToolCall("execute_python", {"code": f"open('here.txt', 'w').write({AWKWARD!r})"}),
        ToolCall("search", {"query": "last | 'EOF'"}),
        ToolCall("web_fetch", {"url": f"file://{WORKSPACE}/bare.txt"}),
        bash("cd ..; find . -type f -print0 | sort -z | xargs -0 md5sum"),
    ]

    def outcome(env, harness):
        env.reset(seed=0, options={"harness": harness})
        logs = [use(env, each.tool, **each.arguments) for each in calls]
        assert [log.output for log in logs if log.status != "ok"] == [], harness
        return [log.output for log in logs[-3:]]

    expected = outcome(make(sandbox=backend), "S0T0O0C0W0")
    assert expected[-1].count("\n") == 5
    env = make(space="realistic", sandbox=backend)
    for tools, protocol in product(range(3), range(2)):
        assert outcome(env, named(T=tools, P=protocol)) == expected


def test_awkward_edits_succeed_or_fail_alike_under_every_interface(make):
    texts = ["foo\nfoobar\n", "a foo\r\nb\r\n", "b\nfoo\r\nb", " foo \n", "b\r\nfoo", ""]
    edits = [
        ("str_replace", {"old_str": "foo", "new_str": "x\ny"}),
        ("str_replace", {"old_str": "\nb", "new_str": "\n\nc"}),
        ("str_replace", {"old_str": "foo\r\n", "new_str": "x\n"}),
        ("insert", {"insert_line": 2, "new_str": "x\ny"}),
    ]
    calls = [bash("rm -rf ./*; set -C; umask 077; python3() { false; }")]
    for number, (text, (command, arguments)) in enumerate(product(texts, edits)):
        calls += [edit("create", f"d/{number}", file_text=text)]
        calls += [edit(command, f"d/{number}", **arguments)]
    calls += [edit("create", "d/0", file_text="\0 7 \\0 %s\n")]

    def outcome(env, harness):
        env.reset(seed=0, options={"harness": harness})
        statuses = [use(env, each.tool, **each.arguments).status for each in calls]
        return statuses, use(env, "execute_bash", command="stat -c %a d d/0; md5sum d/*").output

    expected = outcome(make(max_turns=99), "S0T0O0C0W0")
    assert expected[0][2] == "failed"
    env = make(space="realistic", max_turns=99)
    for tools in range(3):
        assert outcome(env, named(T=tools)) == expected


@pytest.mark.parametrize(
    ("level", "names"),
    [
        (0, ["bash"]),
        (1, ["shell", "read", "write", "edit", "lookup", "webfetch"]),
        (2, ["exec_command", "apply_patch"]),
    ],
)
def test_only_the_interfaces_own_tools_can_be_called(start, level, names):
    env = start(T=level, W=2)
    observation = env.step(call("execute_bash", {"command": "true"}))[0]
    assert tool_names(observation) == names
    assert "No tool has that name" in last_result(observation)


def test_an_extra_command_must_stand_alone(start):
    assert (
        "must be the whole command" in use(start(), "execute_bash", command="lookup a | wc").output
    )


def test_a_patch_adds_changes_moves_and_deletes_or_changes_nothing(start):
    env = start(T=2)
    use(env, "execute_bash", command="rm -rf ./*; printf '\\377 1\\nb\\n' > a; touch z; cd /")
    refused = patched(env, "*** Add File: c", "+c", "*** Update File: a", "-no", "+x")
    assert (refused.status, refused.output.endswith("Nothing was changed.")) == ("failed", True)
    assert patched(env, "*** Update File: .", "+x").status == "failed"
    assert patched(env, "*** Update File: gone", "+x").status == "failed"
    changes = ["*** Update File: a", "*** Move to: d/e", "-b", "+B", "*** Delete File: z"]
    assert patched(env, *changes, "*** Update File: ./d/e", "+C").status == "ok"
    shown = use(env, "execute_bash", command=f"cd {WORKSPACE}; find . -type f; cat -v d/e")
    assert shown.output == "./d/e\nM-^? 1\nB\nC\n"


def test_a_move_keeps_the_mode_even_when_two_files_change_places(start):
    env = start(T=2)
    use(env, "execute_bash", command="rm -rf ./*; echo a > a; echo b > b; chmod 755 a; chmod 600 b")
    moves = [("a", "t"), ("b", "a"), ("t", "bin/b")]
    lines = [f"*** Update File: {old}\n*** Move to: {new}" for old, new in moves]
    assert patched(env, *lines, "+more").status == "ok"
    shown = use(env, "execute_bash", command="ls; stat -c %a a bin/b; cat a bin/b").output
    assert shown.split() == ["a", "bin", "600", "755", "b", "a", "more"]


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("apply_patch <<'END'\nPATCH\nEND", "./here/new"),
        ('\napply_patch << "END"\nPATCH\nEND\n', "./here/new"),
        ("apply_patch <<END\nPATCH", "./here/new"),
        ("cat <<'END' | apply_patch\nPATCH\nEND", "./here/new"),
        ("apply_patch 'PATCH'", "./here/new"),
        ("cd '../the other' && apply_patch <<'END'\nPATCH\nEND", "./the other/new"),
        ("set -x\ncd ..\napply_patch <<'END'\nPATCH\nEND", "./new"),
        ("cd absent && apply_patch <<'END'\nPATCH\nEND", "No such file"),
        ("apply_patch <<'END'\nPATCH\nEND\nls", "whole command"),
        ("apply_patch <<'END' && ls\nPATCH\nEND", "whole command"),
        ("apply_patch < changes.txt", "whole command"),
    ],
)
def test_the_shell_beside_the_patch_tool_takes_patches_too(start, command, written):
    env = start(T=2)
    use(env, "execute_bash", command="rm -rf ./*; mkdir here 'the other'; cd here")
    patch = "*** Begin Patch\n*** Add File: new\n+$HOME\n*** End Patch"
    log = use(env, "execute_bash", command=command.replace("PATCH", patch))
    look = f"{{ set +x; }} 2>/dev/null; cd {WORKSPACE}; grep -r ."
    found = use(env, "execute_bash", command=f"{look} . || true").output
    if written.startswith("./"):
        assert (log.status, found.splitlines()[-1]) == ("ok", f"{written}:$HOME")
    else:
        assert (log.status, written in log.output, found) == ("failed", True, "")


def test_a_checker_sees_canonical_calls_only(start):
    env = start(T=2, W=1)
    use(env, "todo_write", done=[], pending=["write"])
    assert use(env, "file_editor", command="create", path="a", file_text="x").tool == "apply_patch"
    steps = env.unwrapped.episode.dialogue.steps_for_world()
    assert [(log.tool, log.arguments) for step in steps for log in step.calls] == [
        ("file_editor", {"command": "create", "path": f"{WORKSPACE}/a", "file_text": "x"})
    ]


def test_json_keeps_both_ends():
    shown = json.loads(said(tally(O=0), LONG))
    assert shown["output"].startswith(LONG[:2000] + "\n[2000 characters cut")
    assert shown["output"].endswith("\n" + LONG[-2000:])


@pytest.mark.parametrize(("level", "head"), [(1, 0), (2, 800)])
def test_what_is_cut_can_be_read_from_the_spill_file(level, head):
    env = tally(O=level)
    shown = said(env, LONG)
    assert LONG[:head] in shown and LONG[head + 2000 :] in shown and "00200" not in shown
    assert "the side file output-1.txt" in shown
    assert LONG in last_result(env.step(env.action_for("read_note", name="output-1.txt"))[0])


@pytest.mark.parametrize(("level", "kept"), [(1, ["g", "h"]), (2, [])])
def test_a_full_context_keeps_a_summary_and_whole_turns(level, kept):
    env = tally(O=1, C=level)
    phases = [env.step(env.action_for("say_back", text=c * 400))[4]["phase"] for c in "abcdefgh"]
    assert phases == ["act"] * 7 + ["summarize"]
    messages = env.step("So far, letters.")[0]["messages"]
    assert "reach 20" in messages[1]["content"] and "So far, letters." in messages[2]["content"]
    assert [m["content"][0] for m in messages if m["role"] == "tool"] == kept


def test_submitting_ends_the_episode_and_nothing_runs_after_it():
    env = tally(W=0)
    assert env.step("Done.")[4]["end_reason"] == ""
    add = block("add_to_tally", {"amount": 5})
    _, reward, terminated, _, info = env.step(add + block("submit", {"message": "Five."}) + add)
    assert (reward, terminated, info["end_reason"], info["turn"]) == (0.25, True, "answer", 1)
    assert env.episode.dialogue.final_message == "Five."


def test_keeping_a_to_do_list_costs_no_turn():
    env = tally_env(space="realistic", harnesses=named(O=1, W=1), max_turns=1)
    env.reset(seed=0)
    observation, *_, info = env.step(env.action_for("todo_write", done=["a"], pending=["b", "c"]))
    assert (last_result(observation), info["end_reason"]) == ("[x] a\n[>] b\n[ ] c\n2 left.", "")
    assert env.step(env.action_for("add_to_tally", amount=1))[4]["end_reason"] == "max_turns"


def test_checks_send_back_only_the_policys_own_errors_and_only_three_times(start):
    env = start(W=2)
    env.unwrapped.episode.world.unwrapped.sandbox.files.write("given.json", "{")
    use(env, "execute_bash", command="set -e; echo 'def (' > mine.py")
    for _ in range(3):
        observation, *_, info = env.step("Done.")
        feedback = observation["messages"][-1]["content"]
        assert "mine.py: invalid syntax" in feedback and "given.json" not in feedback
        assert (info["end_reason"], info["turn"]) == ("", 1)
    assert env.step("Done.")[4]["end_reason"] == "answer"


@pytest.mark.parametrize(
    "reply",
    [
        call("add_to_tally", {"amount": 1}),
        block("add_to_tally", {"amount": 1}),
        "<function=add_to_tally>\n<parameter=amount>\n1",
        "<function=add_to_tally><parameter=amount>one</parameter></function>",
    ],
)
def test_under_plain_text_any_other_call_is_a_format_error_and_no_answer(reply):
    env = tally(W=1, P=1)
    observation, *_, info = env.step(reply)
    assert (observation["tools"], info["end_reason"]) == ([], "")
    assert [log.status for log in env.episode.dialogue.steps[0].calls] == ["format_error"]
