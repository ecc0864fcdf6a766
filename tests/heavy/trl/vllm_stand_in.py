"""Takes the place of `vllm.LLM` under TRL's own colocated path, with a second copy of the model."""

from types import SimpleNamespace

import torch
from transformers import AutoConfig, AutoModelForCausalLM


class LLM:
    """It starts from other weights, and forgets them when it sleeps, so they have to be sent."""

    most_syncs = float("inf")

    def __init__(self, model, **_):
        self.network = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(model)).eval()
        runner = SimpleNamespace(model_runner=SimpleNamespace(model=self))
        self.llm_engine = SimpleNamespace(model_executor=SimpleNamespace(driver_worker=runner))
        self.asleep, self.syncs, self.rounds = set(), 0, 0
        LLM.latest = self

    def load_weights(self, weights):
        assert "weights" not in self.asleep
        for name, tensor in weights if self.syncs < self.most_syncs else ():
            self.network.get_parameter(name).data.copy_(tensor)

    def reset_prefix_cache(self):
        self.syncs += 1

    def sleep(self, level):
        self.asleep = {"weights", "kv_cache"}
        for weights in self.network.parameters():
            weights.data.fill_(torch.nan)

    def wake_up(self, tags):
        self.asleep -= set(tags)

    def generate(self, prompts, sampling_params, **_):
        assert not self.asleep
        self.rounds += 1
        return [self._reply(each["prompt_token_ids"], sampling_params) for each in prompts]

    @torch.no_grad()
    def _reply(self, prompt, settings):
        ids, logprobs = [], []
        while len(ids) < settings.max_tokens and not set(ids) & set(settings.stop_token_ids):
            logits = self.network(torch.tensor([prompt + ids]), logits_to_keep=1).logits[0, -1]
            scores = (logits.float() / settings.temperature).log_softmax(-1)
            ids.append(token := scores.exp().multinomial(1).item())
            logprobs.append({token: SimpleNamespace(logprob=scores[token].item(), rank=1)})
        reply = SimpleNamespace(token_ids=ids, logprobs=logprobs)
        return SimpleNamespace(prompt_token_ids=prompt, outputs=[reply])


def install():
    from trl.generation import vllm_generation

    from harness_gym.training.trl import launch

    vllm_generation.LLM, vllm_generation.SamplingParams = LLM, SimpleNamespace
    vllm_generation.is_vllm_available = lambda min_version=None: min_version is None
    launch.find_spec = lambda name: name
