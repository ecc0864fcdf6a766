"""An ablation's result in words, for the terminal and for the report."""

from pathlib import Path

from harness_gym.envs.core.transcript import printable
from harness_gym.evaluation.ablation.agent import FULL
from harness_gym.evaluation.ablation.design import FEWEST_TO_HOLD_OUT
from harness_gym.evaluation.ablation.result import LEAN_PROMPT, TOLERATED_LOSS, Result
from harness_gym.report import Section
from harness_gym.report.causes import causes_in_words
from harness_gym.report.findings import interval, points
from harness_gym.report.sections import MarkedText, Passage
from harness_gym.rollouts.giving_up import why_no_score
from harness_gym.stats import Estimate

_METHOD = (
    "Each figure is the score without that part, minus the score with everything, in points out of "
    "100 and with a 95% interval over tasks. Coloured parts survive Holm's correction. Those that "
    "are struck out could go. Click a figure for its transcripts."
)
_UNTESTED_NEEDS = (
    "It is only as safe as the tasks are broad: a paragraph that no task puts to the test looks "
    "useless here."
)
_UNEVEN_SHARE = 0.2


def terminal_text(result: Result, folder: Path) -> str:
    lines = ["These numbers come from a scripted policy."] * result["scripted"]
    lines += [*causes_in_words(result.get("causes", ())), _overview(result), *result["notes"], ""]
    width = max(len(part["name"]) for part in result["parts"])
    lines.append(f"  {'Without':<{width}}  {'change':>6}  {'95% interval':<16}")
    for part in result["parts"]:
        change = "" if part["estimate"] is None else points(part["estimate"], "+")
        bounds = "" if part["low"] is None else "{} to {}".format(*_bounds(part))
        lines.append(
            f"{'*' if part['significant'] else ' '} {part['name']:<{width}}  {change:>6}  "
            f"{bounds:<16}  {_opening(part['text'])}"
        )
    lines += ["", _findings(result), *_lean_lines(result)]
    if result["lean"]:
        lines.append(f"Its prompt: {folder / LEAN_PROMPT}")
    return printable("\n".join([*lines, "", f"Report: {folder / 'report.html'}"]))


def sections_of(result: Result) -> list[Section]:
    lean, items = result["lean"], []
    struck = lean["removed"] if lean and lean["outcome"] != "worse" else []
    for kind, title in (("paragraph", "The system prompt"), ("tool", "The tools")):
        parts = [part for part in result["parts"] if part["kind"] == kind]
        if passages := [_passage(part, struck) for part in parts]:
            items.append(MarkedText(title, passages))
    text = f"{_findings(result)} {_overview(result)}"
    sections = [
        Section("Findings", text, replaces_findings=True),
        Section("Each part", _METHOD, items),
    ]
    if lean:
        tools = f"Tools: {', '.join(lean['tools']) or 'none'}."
        whole = Passage(
            "the leaner agent",
            f"{lean['prompt'].strip()}\n\n{tools}".strip(),
            _estimate(lean),
            is_marked=lean["outcome"] == "worse",
            harnesses=(lean["harness"], FULL),
        )
        shown = MarkedText("What is left, and its change on held-out tasks", [whole])
        sections.append(Section("A leaner agent", " ".join(_lean_lines(result)), [shown]))
    return sections


def cautions(result: Result) -> list[str]:
    """What could make the figures mislead."""
    said = [why_no_score(result["episodes"], result["unscored"])]
    if result["unscored"]:
        said.append(f"One reason for no score: {result['error']}")
    uneven = [
        part["name"]
        for part in result["parts"]
        if part["unscored"] > _UNEVEN_SHARE * (part["episodes"] + part["unscored"])
    ]
    if uneven and not said[0]:
        said.append(f"Many episodes without {', '.join(uneven)} are unscored, which may bias them.")
    return list(filter(None, said))


def _overview(result: Result) -> str:
    counts = (
        f"Episodes: {result['episodes']:,}, of which {result['unscored']:,} unscored. "
        f"Tasks measured on: {result['tasks']:,}."
    )
    if result["score"] is None:
        return counts
    bounds = {"low": result["score_low"], "high": result["score_high"]}
    score = f"{points(result['score'])} out of 100{interval(bounds)}"
    return f"The whole agent scores {score}. {counts}"


def _findings(result: Result) -> str:
    parts = [part for part in result["parts"] if part["low"] is not None]
    if not parts:
        return "There are too few scored tasks for an interval, so nothing was tested."
    if result["score"] == 0 and not any(part["estimate"] for part in parts):
        return "Every episode scored zero, which says nothing about the parts, so the run stopped."
    said = []
    for sign, verb in ((-1, "needs"), (1, "does better without")):
        found = [part for part in parts if part["significant"] and sign * part["estimate"] > 0]
        found.sort(key=lambda part: -abs(part["estimate"]))
        if named := [f"{part['name']} ({points(part['estimate'], '+')})" for part in found]:
            said.append(f"The agent {verb} {', '.join(named)}.")
    if others := [part for part in parts if not part["significant"]]:
        reach = max(0, *(-part["low"] for part in others))
        said.append(
            f"No {'other ' * bool(said)}part has an effect that survives the correction, though "
            f"the intervals allow a loss of up to {points(reach)} points."
        )
    return " ".join(said)


def _lean_lines(result: Result) -> list[str]:
    lean = result["lean"]
    if lean is None:
        return ["No leaner agent is proposed."]
    about = "about " * lean["tokens_are_estimated"]
    saving = f"{about}{lean['tokens_saved_per_request']:,} tokens a request"
    if (saved := lean["tokens_saved_per_episode"]) is not None:
        share = abs(lean["share_of_tokens_saved"])
        way = "more" if saved < 0 else "fewer"
        saving += f", and its episodes take {about}{abs(saved):,} {way} ({share:.0%})"
    lines = [
        f"A leaner agent, without {len(lean['removed'])} of the {len(result['parts'])} parts, "
        f"saves {saving}."
    ]
    if lean["restored"]:
        lines.append(
            f"It keeps {', '.join(lean['restored'])}, which could go alone but not with the others."
        )
    if lean["outcome"] == "untested":
        needs = f"{FEWEST_TO_HOLD_OUT} tasks, and budget to spare"
        return [*lines, f"It is untested, since holding tasks out takes {needs}."]
    verdicts = {
        "confirmed": f"Confirmed: on these, any loss is under {points(TOLERATED_LOSS)} points.",
        "unclear": f"Not confirmed: to rule out a loss of {points(TOLERATED_LOSS)} points would "
        "take more tasks or a larger budget.",
        "worse": "It is worse, so keep the agent that you have.",
    }
    lines.append(
        f"On {lean['held_out_tasks']} held-out tasks its score changes by "
        f"{points(lean['estimate'], '+')} points{interval(lean)}. {verdicts[lean['outcome']]}"
    )
    return lines + [_UNTESTED_NEEDS] * (lean["outcome"] != "worse")


def _passage(part: Result, removed: list[str]) -> Passage:
    return Passage(
        part["name"],
        part["text"],
        _estimate(part),
        note=f"about {part['tokens']:,} tokens, {part['episodes']:,} episodes",
        is_marked=part["significant"],
        is_struck=part["name"] in removed,
        harnesses=(part["harness"], FULL),
    )


def _estimate(term: Result) -> Estimate | None:
    figures = [term[key] for key in ("estimate", "low", "high", "p")]
    return None if figures[0] is None else Estimate(*figures)


def _bounds(term: Result) -> list[str]:
    return [points(term[key], "+") for key in ("low", "high")]


def _opening(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 50 else f"{line[:47]}..."
