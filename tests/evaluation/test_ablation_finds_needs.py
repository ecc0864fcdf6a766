"""How often `ablate` finds what a scripted, noisy policy needs. `ABLATION_RUNS=100` is in full."""

import os
import shutil
from statistics import fmean

from harness_gym.evaluation import ablate
from support.refund_agent import PROMPT, TRUE_EFFECTS, clerk, noisy_chance, register

RUNS = int(os.environ.get("ABLATION_RUNS", 2))
ABOUT = 0.15


def test_700_episodes_find_one_paragraph_and_two_tools_and_nothing_else(tmp_path):
    env, results = register(), []
    for seed in range(RUNS):
        policy, out = clerk(noisy_chance, seed), tmp_path / "run"
        results.append(
            ablate(env, policy, prompt=PROMPT, budget=700, out=out, seed=seed, concurrency=1)
        )
        shutil.rmtree(out)
    found = [{p["name"]: p for p in result["parts"] if p["significant"]} for result in results]
    exact = [parts for parts in found if parts.keys() == TRUE_EFFECTS.keys()]
    sized = [
        parts
        for parts in exact
        if all(abs(parts[name]["estimate"] - true) <= ABOUT for name, true in TRUE_EFFECTS.items())
    ]
    print(f"\n{RUNS} runs: {len(exact)} find just the three, {len(sized)} within {ABOUT} of each")
    print("runs with a false finding:", sum(bool(parts.keys() - TRUE_EFFECTS) for parts in found))
    for name, true in TRUE_EFFECTS.items():
        own = [part for result in results for part in result["parts"] if part["name"] == name]
        covered = sum(part["low"] <= true <= part["high"] for part in own)
        print(
            f"{name}: true {true}, mean {fmean(p['estimate'] for p in own):.3f}, covered {covered}"
        )
    outcomes = [result["lean"] and result["lean"]["outcome"] for result in results]
    print("leaner agents:", {each: outcomes.count(each) for each in set(outcomes)})
    assert all(result["episodes"] <= 700 for result in results)
    assert len(sized) >= 0.9 * RUNS
