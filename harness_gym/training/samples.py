"""Turns an episode's sampled tokens into training samples."""

from dataclasses import dataclass, field

from harness_gym.rollouts import EpisodeRecord
from harness_space import UsageError

MICRO_BATCH_TOKENS = 16_384


@dataclass
class Sample:
    """One segment: a run of turns in which each prompt's tokens extend all those before.

    `loss_mask` and `logprobs` run beside `response_ids`. The mask is 1 on the tokens that the
    policy sampled in this segment, and 0 on tool results and cues. `logprobs` is 0.0 where the mask
    is 0, and is None unless the sampler gave them for every turn.
    """

    prompt_ids: list[int]
    response_ids: list[int] = field(default_factory=list)
    loss_mask: list[int] = field(default_factory=list)
    logprobs: list[float] | None = field(default_factory=list)

    @property
    def policy_tokens(self) -> int:
        return sum(self.loss_mask)

    def leads_to(self, prompt: list[int]) -> bool:
        ids = self.prompt_ids + self.response_ids
        return prompt[: len(ids)] == ids


def episode_samples(record: EpisodeRecord) -> list[Sample]:
    """Cuts an episode into token sequences to train on.

    Token ids decide where a sample starts, not `segment`: a chat template can break the prefix
    though the messages only grew. Turns that survive a compaction come back in the next sample's
    prompt, so no token carries loss twice. A sub-agent and its parent each extend their own sample,
    and side calls are left out.

    Args:
        record: An episode whose policy kept its token ids.

    Returns:
        The samples in order, or none if the episode is unscored.
    """
    if record.reward is None:
        return []
    samples: list[Sample] = []
    for number, step in enumerate(record.steps):
        if step.phase == "side":
            continue
        prompt, completion, logprobs = _tokens(record, number)
        if not completion:
            continue
        sample = next((each for each in reversed(samples) if each.leads_to(prompt)), None)
        if sample is None:
            samples.append(sample := Sample(prompt))
        shown = prompt[len(sample.prompt_ids) + len(sample.response_ids) :]
        sample.response_ids += shown + completion
        sample.loss_mask += [0] * len(shown) + [1] * len(completion)
        if sample.logprobs is None or logprobs is None:
            sample.logprobs = None
        else:
            sample.logprobs += [0.0] * len(shown) + logprobs
    return samples


def _tokens(record: EpisodeRecord, number: int) -> tuple[list[int], list[int], list[float] | None]:
    sampling = record.steps[number].sampling
    prompt, completion = sampling.get("prompt_ids"), sampling.get("completion_ids")
    logprobs = sampling.get("logprobs")
    place = f"step {number} of {record.task} under {record.harness}"
    if not prompt or completion is None:
        raise UsageError(
            f"{place} has no token ids. Training needs those that were sampled: have the policy "
            "return Sampled(action, {'prompt_ids': ..., 'completion_ids': ...})"
        )
    if logprobs is not None and len(logprobs) != len(completion):
        raise UsageError(f"{place} has {len(logprobs)} logprobs for {len(completion)} tokens")
    return list(prompt), list(completion), None if logprobs is None else list(logprobs)
