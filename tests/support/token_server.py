"""Stands in for vLLM behind verl: token ids in, token ids out."""

from support.ladder import spelt_out


class TokenServer:
    def __init__(self, tokenizer):
        self.reply = spelt_out(tokenizer)

    async def generate(self, request_id, *, prompt_ids, sampling_params):
        from verl.workers.rollout.replica import TokenOutput

        ids = self.reply[: sampling_params["max_tokens"]]
        return TokenOutput(token_ids=ids, log_probs=[-0.5] * len(ids), stop_reason="completed")
