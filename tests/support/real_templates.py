"""Models' own chat templates, as TRL ships them, and a scripted model that writes as they do."""

from pathlib import Path

import pytest

from harness_gym.policies import TokenTrail
from harness_gym.policies.chat_template import ChatTemplate
from harness_gym.policies.messages import for_template
from harness_gym.rollouts import Sampled

TEMPLATES = [
    *("qwen2_5", "qwen3", "qwen3_instruct_2507", "qwen3_5_think", "qwen3_5_nothink", "qwen3_6"),
    *("qwen3_coder", "nemotron_3_nano", "glm4moe", "glm4_7", "llama3_1", "gptoss", "gemma4"),
    *("mistral_medium_3_5", "olmo3_instruct", "deepseekv4_1_flash", "lfm2_v2"),
]


def template_file(name):
    return Path(pytest.importorskip("trl").__file__).with_name("chat_templates") / f"{name}.jinja"


class TemplateModel:
    """A policy on the token path. `script` gives a message, which the template spells, or text."""

    def __init__(self, tokenizer, template, script, **options):
        self.tokenizer, self.script = tokenizer, script
        self.template = ChatTemplate(tokenizer, template, None, None)
        self.trail = TokenTrail(tokenizer, chat_template=template, **options)

    def spelt(self, observation, reply):
        text = self.template.written(*for_template([reply]), observation["tools"])
        # GLM has no token that ends a turn: it stops at the one that opens the next.
        next_turn = "<|observation|>" if reply.get("tool_calls") else "<|user|>"
        return text if self.template.split_end(text)[1] else text + next_turn

    def __call__(self, observation):
        prompt_ids, reply = self.trail.prompt_ids(observation), self.script(observation)
        text = reply if isinstance(reply, str) else self.spelt(observation, reply)
        ids = self.tokenizer.encode(text, add_special_tokens=False)
        return Sampled(self.trail.add_reply(ids), {"prompt_ids": prompt_ids, "completion_ids": ids})
