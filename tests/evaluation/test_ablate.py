"""`ablate`, with scripted policies whose needs are known."""

import json
from collections import Counter
from pathlib import Path

import pytest

from harness_gym.evaluation import ablate, evaluate
from harness_gym.evaluation.ablation.agent import PromptedAgent
from harness_gym.evaluation.ablation.result import AblationResult
from harness_gym.rollouts import Spending, read_records
from harness_space import UsageError, load_space
from support import pages
from support.chat import call, tool_names
from support.clerk import metered
from support.in_process import run_command
from support.model_server import ModelServer
from support.refund_agent import PARAGRAPHS, PROMPT, clerk, order_of, register
from support.tally import tally_env

SHORT = "Be kind.\n\nUse the code RF-7.\n\nBe brief.\n"


def needs_the_code(prompt, order):
    return "RF-7" in prompt


def run(tmp_path, chance=needs_the_code, prompt=SHORT, budget=150, tasks=12, **more):
    policy = more.pop("policy", None) or clerk(chance)
    env = register(tasks=tasks)
    return ablate(env, policy, prompt=prompt, budget=budget, out=tmp_path, concurrency=1, **more)


def found(result):
    return {part["name"]: part["estimate"] for part in result["parts"] if part["significant"]}


def test_the_baseline_is_exactly_the_user_s_agent_and_a_variant_lacks_one_part(tmp_path):
    prompt = "\n " + PROMPT.replace("\n", "\r\n") + "\t\n"
    result = run(tmp_path, prompt=prompt, budget=38)
    seen = {
        record.harness: (record.steps[0].added, tool_names({"tools": record.tools}))
        for record in read_records(tmp_path)
    }
    tools = ["get_order", "refund", "store_hours"]
    (system, user), shown = seen.pop("full")
    assert (system, shown) == ({"role": "system", "content": prompt}, tools)
    assert user["content"].startswith("Refund order ")
    assert [part["kind"] for part in result["parts"]] == ["paragraph"] * 12 + ["tool"] * 3
    for part in result["parts"]:
        (system, _), shown = seen[part["harness"]]
        if part["kind"] == "tool":
            assert (system["content"], shown) == (prompt, [t for t in tools if t != part["name"]])
        else:
            assert system["content"].split() == prompt.replace(part["text"], "").split()
            assert shown == tools


def test_a_family_s_added_tool_is_left_out_and_a_maker_needs_no_arguments(tmp_path):
    result = ablate(lambda: tally_env(), lambda _: "Done.", prompt="Add.", budget=10, out=tmp_path)
    assert [part["name"] for part in result["parts"]] == ["paragraph 1", "add_to_tally", "say_back"]
    full = next(record for record in read_records(tmp_path) if record.harness == "full")
    assert tool_names({"tools": full.tools}) == ["add_to_tally", "say_back"]


@pytest.mark.parametrize(
    ("prompt", "paragraphs"),
    [
        ("", []),
        (" \n\n", []),
        ("a\nb\n \t\n\n  c\n", ["a\nb", "  c"]),
        ("a\r\n\r\nb\r\n", ["a", "b"]),
        ("Like so:\n```\nx\n\ny\n```\n\nz", ["Like so:\n```\nx\n\ny\n```", "z"]),
        ("```\nnever closed\n\nz", ["```\nnever closed", "z"]),
    ],
)
def test_blank_lines_part_paragraphs_outside_code(prompt, paragraphs):
    agent = PromptedAgent(load_space().base, prompt, ())
    assert [part.text for part in agent.parts] == paragraphs
    assert agent.prompt_without(()) == prompt


def test_the_leaner_agent_is_confirmed_on_other_tasks_and_its_saving_is_counted(tmp_path):
    result = run(tmp_path, budget=320, tasks=24)
    assert found(result) == {"paragraph 2": -1, "get_order": -1, "refund": -1}
    lean = result["lean"]
    assert (lean["prompt"], lean["tools"]) == ("Use the code RF-7.\n", ["get_order", "refund"])
    assert (tmp_path / "lean-prompt.txt").read_text() == lean["prompt"]
    assert (lean["outcome"], lean["estimate"], lean["held_out_tasks"]) == ("confirmed", 0, 6)
    assert lean["tokens_saved_per_episode"] == pytest.approx(
        3 * lean["tokens_saved_per_request"], rel=0.1
    )
    records = list(read_records(tmp_path))
    measured = {record.task for record in records if record.harness.startswith("without")}
    assert len({r.task for r in records if r.harness == lean["harness"]} - measured) == 6
    assert len(records) == result["episodes"] <= 320
    assert json.loads((tmp_path / "ablation.json").read_text()) == result


def test_of_two_paragraphs_that_say_the_same_one_is_kept(tmp_path):
    prompt = f"{SHORT}\nAgain: the code is RF-7.\n\nSign off.\n"
    result = run(tmp_path, prompt=prompt, budget=360)
    assert found(result).keys() == {"get_order", "refund"}
    assert result["lean"]["prompt"] == "Use the code RF-7.\n"
    assert (result["lean"]["restored"], result["lean"]["estimate"]) == (["paragraph 2"], 0)


def test_a_leaner_agent_that_fails_the_held_out_tasks_is_called_worse(tmp_path):
    run(tmp_path / "first")
    records = read_records(tmp_path / "first")
    measured = {int(r.task[1:]) for r in records if r.harness.startswith("without")}
    result = run(tmp_path / "second", lambda prompt, order: order in measured or "kind" in prompt)
    assert (result["lean"]["outcome"], result["lean"]["estimate"]) == ("worse", -1)
    assert "It is worse" in (tmp_path / "second/report.html").read_text()


def test_a_harmful_paragraph_is_found_and_dropped(tmp_path):
    result = run(tmp_path, lambda prompt, order: "brief" not in prompt)
    assert (result["score"], found(result)) == (0, {"paragraph 3": 1})
    assert "paragraph 3" in result["lean"]["removed"] and result["lean"]["estimate"] == 1


def test_an_agent_that_never_scores_stops_after_one_round_and_is_not_trimmed(tmp_path):
    result = run(tmp_path, lambda prompt, order: 0)
    assert (found(result), result["lean"]) == ({}, None) and result["episodes"] < 60


def test_a_mechanical_cause_of_low_scores_comes_first(tmp_path):
    result = ablate(register(), lambda request: "No.", prompt="Be kind.", budget=40, out=tmp_path)
    assert AblationResult(**result).text().startswith("! The model never called a tool.")


def test_a_tool_that_was_taken_out_does_not_run(tmp_path):
    def knows_the_price(request):
        order = order_of(request)
        refund = call("refund", {"order_id": order, "amount": order + 10})
        return refund if len(request["messages"]) == 2 else "Done."

    assert found(run(tmp_path, policy=knows_the_price)) == {"refund": -1}


def test_a_capped_run_is_in_balance_and_a_rerun_ends_as_if_never_stopped(tmp_path):
    policy = metered(clerk(needs_the_code))
    capped = run(tmp_path / "a", policy=policy, spending=Spending(token_cap=15_000))
    counts = Counter(record.harness for record in read_records(tmp_path / "a"))
    assert capped["stopped_at_cap"] and sum(capped["tokens"].values()) <= 15_000
    assert counts.pop("full") == 6 and list(counts.values()) == [3] * 6
    assert run(tmp_path / "a", policy=policy) == run(tmp_path / "b", policy=policy)


def test_failed_episodes_are_left_out_and_too_many_withhold_the_score(tmp_path):
    solver = clerk(needs_the_code)
    result = run(tmp_path, policy=lambda asked: solver(asked) if order_of(asked) % 2 else 1 / 0)
    assert (result["score"], result["lean"]) == (None, None)
    assert "ZeroDivisionError" in result["notes"][1] and result["parts"][0]["estimate"] == 0


def test_mistakes_are_named_and_a_folder_keeps_to_its_agent(tmp_path):
    with pytest.raises(UsageError, match="6 parts, which need a budget of at least 16"):
        run(tmp_path, budget=15)
    with pytest.raises(UsageError, match="prompt must be a valid string, not PosixPath"):
        run(tmp_path, prompt=Path("prompt.md"))
    run(tmp_path, budget=16)
    with pytest.raises(UsageError, match="the prompt's digest was"):
        run(tmp_path, prompt=SHORT.replace("kind", "rude"), budget=16)
    with pytest.raises(UsageError, match="another kind, ablation"):
        evaluate(register(tasks=12), clerk(needs_the_code), budget=1, out=tmp_path)
    assert (tmp_path / "ablation.json").exists()
    evaluate(register(), clerk(needs_the_code), budget=1, out=tmp_path / "other")
    with pytest.raises(UsageError, match="another kind"):
        run(tmp_path / "other")


def test_the_command_gates_and_its_page_keeps_the_prompt_as_text(tmp_path, capsys):
    (tmp_path / "prompt.md").write_text(f"\ufeff{SHORT}\n{PARAGRAPHS[10]}")
    with ModelServer(clerk(needs_the_code)) as server:
        line = f"ablate --env {register(tasks=6)} --prompt {tmp_path}/prompt.md --budget 60 "
        line += f"--model {server.model} --base-url {server.url} --out {tmp_path}/run"
        code, out, err = run_command(capsys, f"{line} --min-score 1")
    assert code == 0 and err.startswith("Episodes to play: up to 60.")
    assert "* paragraph 2  -100.0" in out and "It is untested" in out
    page = (tmp_path / "run/report.html").read_text()
    assert "<del>Templates such as {{ name }} or {% raw %} and tags such as &lt;b&gt;" in page
    assert page.count('class="passage loss"') == 3 and 'id="findings"' not in page
    code, again, err = run_command(capsys, f"report {tmp_path}/run --max-drop 0.5")
    assert (code, again, err) == (0, out, "")


def test_the_first_release_s_result_still_opens(tmp_path, capsys):
    sample = Path(__file__).parents[1] / "samples/ablation-v1"
    code, out, _ = run_command(capsys, f"report {sample} --out {tmp_path} --json")
    stored = json.loads((sample / "ablation.json").read_text())
    assert (code, json.loads(out)) == (0, {**stored, "causes": [], "left_out": 0})
    assert "The system prompt" in (tmp_path / "report.html").read_text()


def test_each_variant_s_tools_are_stored_once_and_a_cut_run_resumes(tmp_path):
    result, path = run(tmp_path, budget=60), tmp_path / "episodes.jsonl"
    whole, lines = list(read_records(path)), path.read_bytes().splitlines(keepends=True)
    listed = [json.dumps(each["tools"]) for each in map(json.loads, lines[1:]) if "tools" in each]
    assert sorted(listed) == sorted({json.dumps(record.tools) for record in whole})
    path.write_bytes(b"".join(lines[:30]) + lines[30][:99])
    assert run(tmp_path, budget=60) == result
    assert list(read_records(path)) == whole


def test_the_manual_s_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (example,) = [code for code in pages.examples("docs/ablation.md") if "ablate(" in code]
    with ModelServer(lambda request: "Done.") as server:
        code = example.replace("http://127.0.0.1:8000/v1", server.url)
        exec(code.replace("my-model", server.model), {})
    assert capsys.readouterr().out.splitlines()[-1].startswith("tool add 0.0 False")
