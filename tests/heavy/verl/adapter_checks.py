"""verl's own runner, trainer loop, data loader, workers and advantage code, on a CPU.

Only what needs a GPU stands in: the token server, the actor, the critic and the weight transfer.
`test_adapter.py` runs this file, in a network of its own.
"""

import runpy
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
import ray
import torch
import transfer_queue as tq
from tensordict import TensorDict
from verl.trainer.ppo.v1 import AgentLoopManagerTQ
from verl.utils.tracking import Tracking

from harness_gym.report.curves import SAMPLED_EPISODES, Curves
from harness_gym.rollouts import read_records
from harness_gym.training.episode_log import NothingToLearn
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import load_recipe
from harness_gym.training.verl import launch
from harness_gym.training.verl.trainer import HarnessTrainer
from harness_space import UsageError
from support.ladder import COMPACTING, ENV_ID, ladder_number, masked_runs, spelt_out
from support.recipe_memory import check_fits_its_hardware
from support.tiny_model import save_tiny_model
from support.token_server import TokenServer

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:.*unscored and left out")]

VALUE = 0.25
FIELDS = ["prompts", "responses", "response_mask", "rollout_log_probs", "advantages", "returns"]


class Network:
    """An actor or a critic that gives constants, and keeps the batches that it is to learn from."""

    def __init__(self, tokenizer):
        self._dispatch_info, self._tokenizer = {"actor": [0]}, tokenizer
        self.ladders, self.updates = [], []

    def _fill(self, batch, **constants):
        ids = tq.kv_batch_get(batch.keys, batch.partition_id, ["input_ids"])["input_ids"].unbind()
        fields = {
            name: torch.nested.as_nested_tensor(
                [torch.full((len(row),), value) for row in ids], layout=torch.jagged
            )
            for name, value in constants.items()
        }
        return tq.kv_batch_put(batch.keys, batch.partition_id, TensorDict(fields, len(ids)))

    def compute_log_prob(self, batch):
        return self._fill(batch, log_probs=-0.5, entropy=1.0)

    def infer_batch(self, batch):
        self._fill(batch, values=VALUE)
        return SimpleNamespace(futures=[])

    def update_actor(self, batch):
        keys = [k for k, tag in zip(batch.keys, batch.tags, strict=True) if "is_padding" not in tag]
        keys.sort()
        data = tq.kv_batch_get(keys, batch.partition_id, FIELDS)
        ladders = defaultdict(list)
        for number in range(len(keys)):
            row = SimpleNamespace(**{name: data[name][number] for name in FIELDS})
            ladders[ladder_number(self._tokenizer, row.prompts)].append(row)
        self.ladders.append(ladders)
        self.updates.append(len(batch) / batch.extra_info["mini_batch_size"])
        return {"metrics": {"mfu": [0.0]}}

    def train_mini_batch(self, batch):
        return Mock(get=lambda: self.update_actor(batch))


def set_up_without_gpus(trainer):
    trainer._init_tokenizer()
    trainer._init_dataloader()
    trainer._init_dump_executor()
    trainer.global_steps = 0
    trainer.replay_buffer.poll_interval = 0.1
    trainer.actor_rollout_wg = Network(trainer.tokenizer)
    trainer.critic_wg = Network(trainer.tokenizer)
    trainer.checkpoint_manager = Mock()
    trainer.resource_pool_manager = Mock(get_n_gpus=lambda: 1)
    trainer.reward_loop_manager = Mock(reward_loop_worker_handles=[])
    trainer.llm_server_manager = Mock(get_client=lambda: TokenServer(trainer.tokenizer))


@pytest.fixture(scope="module")
def ray_cluster():
    loopback = runpy.run_path(Path(__file__).parents[1] / "ray" / "node.py")["loopback_cluster"]
    with TemporaryDirectory(dir="/tmp") as folder, loopback(folder) as cluster:
        options = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "no_monitor": True}
        # Ray then starts its minimal agent. The full one is too slow to start on a busy machine.
        with patch("ray._private.utils.get_dashboard_dependency_error", ImportError):
            cluster.add_node(num_cpus=3, **options)
        ray.init(cluster.address)
        yield
        ray.shutdown()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def train(ray_cluster, model, tmp_path_factory):
    """Runs a recipe as `harness-gym train` does, and gives the trainer and what it logged."""
    small = [
        f"model={model}",
        f"env={{id: '{ENV_ID}', arguments: {{harnesses: {COMPACTING}, k: 1}}}}",
        *("steps=1", "tasks_per_step=1", "rollouts=4", "validation=null"),
        "settings.trainer={n_gpus_per_node: 1, save_freq: -1}",
        "settings.actor_rollout_ref.rollout.agent.num_workers=1",
        "settings.transfer_queue.backend.SimpleStorage.num_data_storage_units=1",
        f"settings.data.+cache_dir={tmp_path_factory.mktemp('cache')}",
    ]
    trainers, managers, logs = [], [], []
    create, close = AgentLoopManagerTQ.create, tq.close

    def set_up(trainer):
        trainers.append(trainer)
        set_up_without_gpus(trainer)

    def one_manager(**arguments):
        # Starting a worker takes most of the time, and nothing that it holds differs between runs.
        managers[:] = managers or [create(**arguments)]
        return managers[0]

    def run(name, *overrides):
        recipe = load_recipe(name, [*small, f"out={tmp_path_factory.mktemp('out')}", *overrides])
        logs.clear()
        # The queue outlives a run here, and a run that failed leaves its groups in it.
        for partition, keys in tq.kv_list().items() if trainers else ():
            if keys:
                tq.kv_clear(list(keys), partition)
        launch.train(TrainingPlan.of(recipe), launch.configure(recipe))
        return trainers[-1], list(logs)

    with pytest.MonkeyPatch.context() as changes:
        changes.setattr(HarnessTrainer, "_setup", set_up)
        changes.setattr(AgentLoopManagerTQ, "create", one_manager)
        changes.setattr(Tracking, "log", lambda _, data, step: logs.append(dict(data)))
        changes.setattr(tq, "close", lambda: None)
        changes.setattr(launch, "run_ppo", lambda c, runner: runner.__ray_actor_class__().run(c))
        yield run
    close()


@pytest.fixture(scope="module")
def grpo(train):
    return train(
        "verl-grpo",
        "steps=2",
        "hook.factory=support.ladder:BonusHook",
        # The worker keeps envs by their arguments, and the bonus must not reach the later runs.
        "env.arguments.first=4",
        f"validation={{env: {{id: '{ENV_ID}', arguments: {{rewards: [5], heights: [1]}}}}}}",
    )


def on_policy_tokens(rows, field):
    return torch.cat([getattr(row, field)[row.response_mask == 1] for row in rows]).tolist()


def test_verls_grpo_counts_each_rollout_once_and_the_unscored_not_at_all(grpo):
    trainer, _ = grpo
    reply = spelt_out(trainer.tokenizer)
    # Rewards 3, 1 and 2 have mean 2 and deviation 1. Each compaction adds a summary's turn.
    expected = {0: ([2], 1.0), 1: ([7, 1], -1.0), 2: ([7, 4, 1], 0.0)}
    assert len(trainer.actor_rollout_wg.ladders) == 2
    for ladders in trainer.actor_rollout_wg.ladders:
        assert ladders.keys() == expected.keys()
        for number, (turns, advantage) in expected.items():
            rows, tokens = ladders[number], sum(turns) * len(reply)
            runs = [masked_runs(r.responses.tolist(), r.response_mask.tolist()) for r in rows]
            assert runs == [[reply] * count for count in turns]
            assert on_policy_tokens(rows, "rollout_log_probs") == [-0.5] * tokens
            given = on_policy_tokens(rows, "advantages")
            assert given == pytest.approx([advantage] * tokens, abs=1e-5)


def test_an_env_s_arguments_reach_neither_verl_s_logs_nor_its_data(grpo):
    config = grpo[0].config
    assert "heights" not in str(config) + Path(config.data.val_files).read_text()


def test_segments_do_not_add_optimizer_steps(grpo):
    assert grpo[0].actor_rollout_wg.updates == [1, 1]


def test_the_log_and_the_hook_get_every_episode(grpo):
    trainer, (before, first, second) = grpo
    assert trainer.hook.calls == [
        *[("validate", 0), ("play", 0), ("learnt", 1)],
        *[("play", 1), ("learnt", 2), ("validate", 2)],
    ]
    assert {record.reward for record in trainer.hook.batches[1]} == {13, 11, 12, None}
    assert (first["harness/reward/C2"], second["harness/reward/C2"]) == (2, 12)
    assert (first["harness/unscored"], first["harness/format_errors/T0"]) == (0.25, 0)
    assert first["hook/episodes"] == 4
    assert (before["val-harness/reward"], second["val-harness/reward"]) == (5, 25)


def test_the_run_can_be_watched(grpo):
    folder = Path(grpo[0].config.trainer.default_local_dir)
    points = [(p.step, p.validation, p.metrics["reward"]) for p in Curves.read(folder).points]
    assert points == [(0, True, 5), (1, False, 2), (2, False, 12), (2, True, 25)]
    kept = [record.labels["step"] for record in read_records(folder / SAMPLED_EPISODES)]
    assert kept == [0] * 2 + [1] * 4 + [2] * 6


def test_a_rollout_that_is_alone_in_being_scored_has_no_advantage(train):
    trainer, _ = train("verl-grpo", "env.arguments.rewards=[null, 1, null, null]")
    [ladders] = trainer.actor_rollout_wg.ladders
    assert set(on_policy_tokens(ladders[1], "advantages")) == {0}


@pytest.mark.parametrize("gamma", [1.0, 0.999])
def test_ppo_returns_run_across_segments(train, gamma):
    trainer, _ = train("verl-ppo", f"settings.algorithm.gamma={gamma}")
    [ladders] = trainer.critic_wg.ladders
    returns = []
    for number, reward in enumerate([3, 1, 2]):
        given = on_policy_tokens(ladders[number], "returns")
        returns += [reward * gamma**later for later in reversed(range(len(given)))]
        assert len(ladders[number]) == number + 1
        assert given == pytest.approx(returns[-len(given) :], abs=1e-4)
    raw = torch.tensor(returns) - VALUE
    given = [a for number in range(3) for a in on_policy_tokens(ladders[number], "advantages")]
    assert given == pytest.approx(((raw - raw.mean()) / raw.std()).tolist(), abs=1e-3)
    assert trainer.critic_wg.updates == trainer.actor_rollout_wg.updates == [1]


def test_a_batch_with_nothing_to_learn_from_stops_the_run(train):
    with pytest.raises(NothingToLearn, match="the checker is gone"):
        train("verl-grpo", "env.arguments.rewards=[null, null, null, null]")


def test_a_users_mistake_in_a_worker_stops_the_run(train):
    with pytest.raises(UsageError, match="no such bank"):
        train("verl-grpo", "hook.factory=support.ladder:MistakenHook")


@pytest.mark.parametrize(
    ("name", "shape"), [("verl-grpo", (16, 8, "grpo")), ("verl-ppo", (128, 1, "gae"))]
)
def test_the_recipes_give_verl_the_papers_settings(model, name, shape):
    config = launch.configure(load_recipe(name, [f"model={model}"]))
    actor, rollout = config.actor_rollout_ref.actor, config.actor_rollout_ref.rollout
    assert (config.data.train_batch_size, rollout.n, config.algorithm.adv_estimator) == shape
    assert (actor.optim.lr, actor.clip_ratio_low, actor.clip_ratio_high) == (1e-6, 0.2, 0.28)
    assert (actor.use_kl_loss, actor.entropy_coeff, config.data.shuffle) == (False, 0, False)
    assert rollout.max_model_len == rollout.prompt_length + rollout.response_length == 40960
    assert "hf_model" in actor.checkpoint.save_contents
    assert "hf_model" not in actor.checkpoint.load_contents
    assert (config.trainer.max_actor_ckpt_to_keep, config.trainer.test_freq) == (2, 20)


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_validation_samples_as_training_does(model, temperature):
    change = f"settings.actor_rollout_ref.rollout.temperature={temperature}"
    config = launch.configure(load_recipe("verl-grpo", [f"model={model}", change]))
    validation = config.actor_rollout_ref.rollout.val_kwargs
    assert (validation.temperature, validation.do_sample) == (temperature, True)


@pytest.mark.parametrize("name", ["verl-grpo", "verl-ppo", "verl-evoharness"])
def test_each_recipe_fits_its_hardware(model, name):
    recipe = load_recipe(name)
    work = launch.workload(recipe, launch.configure(load_recipe(name, [f"model={model}"])))
    assert work.shards == 8
    check_fits_its_hardware(recipe, work)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algorithm.adv_estimator=rloo", "once a segment"),
        ("actor_rollout_ref.actor.loss_agg_mode=seq-mean-token-mean", "must be token-mean"),
        ("data.shuffle=true", "follows from the rest"),
        ("trainer.nodes=2", "nodes"),
    ],
)
def test_settings_that_would_skew_training_are_refused(override, message):
    with pytest.raises(UsageError, match=message):
        launch.configure(load_recipe("verl-grpo", [f"settings.{override}"]))
