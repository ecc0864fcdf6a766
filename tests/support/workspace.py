"""Banks, records and scripted consolidators for the workspace's tests."""

import json
from hashlib import blake2b

from harness_gym.envs.bpe import SkillBank
from harness_gym.envs.bpe.world import ScratchpadWorld
from harness_gym.rollouts import EpisodeRecord

ALFWORLD, CLAWGYM = "HarnessBPE-ALFWorld-v0", "HarnessBPE-ClawGym-v0"
PLACE, HEAT = "pick_and_place_simple", "pick_heat_then_place_in_recep"


def seeded_bank():
    return SkillBank.model_validate(
        {
            "general_skills": [
                {"skill_id": "gen_001", "title": "Open doors", "principle": "Things hide inside."},
                {"skill_id": "gen_002", "title": "One at a time", "principle": "Free your hand."},
            ],
            "task_specific_skills": {HEAT: [{"skill_id": f"{HEAT}_001", "title": "Microwave"}]},
            "common_mistakes": [
                {"mistake_id": "err_001", "description": "Circling", "how_to_avoid": "Move on."}
            ],
            "search_priorities": {"egg": ["fridge", "countertop"]},
            "notes": [f"[{HEAT}] an egg may be in the sink"],
        }
    )


def episode(task="t", seed=0, **evidence):
    """A record as the workspace leaves it."""
    given = {"task_type": PLACE, "objective": task, "won": True, "actions": ["look"], **evidence}
    score = float(given["won"])
    return EpisodeRecord(
        ALFWORLD, "", task, "S0T0O0C0W0", seed, score, score, "done", evidence={"workspace": given}
    )


def shown_to(observation):
    return json.loads(observation["messages"][-1]["content"])


def replying(*ops, **priorities):
    return lambda _: json.dumps({"ops": ops, "search_priorities": priorities})


def echoing(observation):
    """Adds a skill that is named after its whole prompt, so any change of order would show."""
    digest = blake2b(json.dumps(observation).encode(), digest_size=6).hexdigest()
    category = shown_to(observation)["task_type"]
    return json.dumps({"ops": [{"op": "add", "title": f"Skill {digest}", "category": category}]})


def failing(observation):
    raise ConnectionError("the server is gone")


def scratchpad_world(env):
    world = env.unwrapped.episode.world
    while not isinstance(world, ScratchpadWorld):
        world = world.world
    return world
