"""A forced call through real chat templates, on the token path. The sampler is scripted."""

import pytest

from harness_gym.policies.token_policy import Completion, TokenFormat
from support.chat import call
from support.real_templates import TEMPLATES, TemplateModel, template_file

pytestmark = pytest.mark.heavy
SCHEMA = {"type": "object", "properties": {"order": {"type": "string", "description": "Which."}}}
TOOLS = [
    {"type": "function", "function": {"name": "cancel"}},
    {"type": "function", "function": {"name": "refund", "parameters": SCHEMA}},
]
ASKED = {"messages": [{"role": "user", "content": "Go."}], "tools": TOOLS}
REFUND = call("refund", {"order": "A1"}, call_id="call00001")


@pytest.fixture(scope="module")
def tokenizer():
    transformers = pytest.importorskip("transformers")
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def completing(tokenizer, template, reply):
    """A policy that writes what is left of `reply` after as much of it as the prompt ends with."""
    text = TemplateModel(tokenizer, template, None).spelt({"tools": []}, reply)

    def complete(request):
        prompt = tokenizer.decode(request.prompt_ids)
        given = max(n for n in range(len(text)) if prompt.endswith(text[:n]))
        return Completion(tokenizer.encode(text[given:], add_special_tokens=False))

    return TokenFormat(tokenizer, 8000, 200, chat_template=template).policy(complete)


@pytest.mark.parametrize("name", [*TEMPLATES, "chatml"])
def test_a_forced_call_is_begun_for_the_model_and_only_the_rest_counts_as_sampled(tokenizer, name):
    template = name if name == "chatml" else str(template_file(name))
    left = []
    for choice in (None, "required", {"type": "function", "function": {"name": "refund"}}):
        policy = completing(tokenizer, template, REFUND)
        asked = {**ASKED, "tool_choice": choice} if choice else ASKED
        first = policy(asked)
        assert first.action.message["tool_calls"] == REFUND["tool_calls"]
        result = {"role": "tool", "content": "Paid.", "tool_call_id": "call00001"}
        second = policy({**asked, "messages": [*ASKED["messages"], first.action.message, result]})
        so_far = first.sampling["prompt_ids"] + first.sampling["completion_ids"]
        assert second.sampling["prompt_ids"][: len(so_far)] == so_far
        left.append(tokenizer.decode(first.sampling["completion_ids"]))
    free, required, forced = left
    assert len(free) > len(required) and "refund" in required
    assert "refund" not in forced and "order" in forced


def test_only_the_first_call_is_taken_where_the_agent_takes_one(tokenizer):
    both = {**REFUND, "tool_calls": REFUND["tool_calls"] * 2}
    for options, count in (({}, 2), ({"parallel_tool_calls": False}, 1)):
        reply = completing(tokenizer, "chatml", both)(ASKED | options)
        assert len(reply.action.message["tool_calls"]) == count
