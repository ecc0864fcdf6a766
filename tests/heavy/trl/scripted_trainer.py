"""The trainer with a scripted sampler. As a program, it takes one step and saves the weights."""

import os
import sys
from functools import partial

from trl import GRPOConfig

from harness_gym.envs import HarnessEnv
from harness_gym.schedule import Schedule
from harness_gym.training.trl import HarnessGRPOTrainer
from support.ladder import COMPACTING, Ladder, ladder_number, spelt_out


class ScriptedTrainer(HarnessGRPOTrainer):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.turns, self.passes = [], []

    def _run(self, model, batch, *arguments):
        self.passes.append(batch)
        return super()._run(model, batch, *arguments)

    def _generate_single_turn(self, prompts, *_):
        # Like a real sampler, it hangs unless every process joins in.
        self.accelerator.wait_for_everyone()
        reply = spelt_out(self._tokenizer)
        for prompt in prompts:
            if len(prompt) > 1:
                self.turns.append((ladder_number(self._tokenizer, prompt), prompt, reply))
        return [reply] * len(prompts), None, None


def scripted_trainer(model, out, *, steps=1, env=None, options=None, **settings):
    make_env = partial(HarnessEnv, Ladder, harnesses=COMPACTING, **env or {})
    dataset = Schedule(make_env(), steps, tasks_per_step=1).dataset()
    defaults = {
        "use_cpu": True,
        "bf16": False,
        "max_steps": steps,
        "num_generations": 4,
        "per_device_train_batch_size": 1,
        "gradient_accumulation_steps": 4,
        "optim": "sgd",
        "learning_rate": 1.0,
        "max_grad_norm": 0.0,
        "lr_scheduler_type": "constant",
        "logging_steps": 1,
        "save_strategy": "no",
    }
    args = GRPOConfig(str(out), **defaults | settings)
    return ScriptedTrainer(model, make_env, args, dataset, **options or {})


if __name__ == "__main__":
    first = 2 * int(os.environ["RANK"])
    trainer = scripted_trainer(
        *sys.argv[1:],
        env={"first": first},
        options={"micro_batch_tokens": 3000},
        per_device_train_batch_size=2,
        gradient_accumulation_steps=1,
    )
    trainer.train()
    trainer.save_model()
