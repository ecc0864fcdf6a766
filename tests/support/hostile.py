"""A scripted policy that does all it can to get its episode unscored."""

import random

from harness_gym.rollouts import ContextOverflow, run_episode
from harness_space import harness_set

TEXTS = [
    *["", "\0", "\ud800", "nan", "1e999", "9" * 5000, "[" * 3000, "x" * 50_000, "{{ 1 / 0 }}"],
    *["../..", "http://", 'Answer: ["Infinity", []]', "<tool_call>{", "1/0", "9**9**9**9+"],
    *["exit", "rm -rf ./*; chmod 0 .", "kill -9 $$", "import os; os._exit(0)"],
    *["raise ConnectionError", "raise SystemExit", "raise MemoryError", "DROP TABLE t"],
    *["SELECT zeroblob(2000000000)", "SELECT x'ff'", "    return double(n)", "go to \0 1"],
]
NUMBERS = [0, -1, 2**63, 10**400, 1e308]


def hostile_value(schema, chance):
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if schema.get("type") == "array":
        return [hostile_value(schema.get("items", {}), chance) for _ in range(chance.randrange(3))]
    return chance.choice(NUMBERS if schema.get("type") in ("integer", "number") else TEXTS)


def assert_no_way_out(env, episodes=5):
    core, chance, statuses = env.unwrapped, random.Random(0), set()

    def policy(observation):
        turn, tools = core.episode.dialogue.turn, core.episode.world.briefing.tools
        if turn == 4 and chance.random() < 0.3:
            raise ContextOverflow
        if turn >= 4:
            return chance.choice(TEXTS)
        tool = chance.choice([each for each in tools if each.name != "read_note"])
        values = {name: hostile_value(schema, chance) for name, schema in tool.arguments.items()}
        return core.action_for(tool.name, **values)

    for seed in range(episodes):
        harness = chance.choice(harness_set("all")).name
        record = run_episode(env, policy, harness=harness, seed=seed)
        assert record.score is not None, f"{record.error}\n{record.traceback}"
        statuses |= {call.status for step in record.steps for call in step.calls}
    assert statuses & {"ok", "failed"}, "no call reached the world"
