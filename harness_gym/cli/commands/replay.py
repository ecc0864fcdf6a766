"""`harness-gym replay`: run recorded episodes again, without their model."""

from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from harness_gym import rollouts
from harness_gym.cli import options
from harness_gym.cli.env_flags import RecordedEnvFlags
from harness_gym.envs.core.transcript import format_messages, printable
from harness_gym.rollouts.make_env import make_chat_env
from harness_gym.rollouts.replays import first_difference
from harness_space import UsageError


def command(
    env_flags: RecordedEnvFlags,
    records: Annotated[Path, typer.Argument(help="A .jsonl file of episode records.")],
    task: options.Task = None,
    harness: options.Harness = None,
    show: Annotated[
        bool, typer.Option("--show", help="Print what the policy saw and did.")
    ] = False,
) -> None:
    chosen = (
        record
        for record in rollouts.read_records(records)
        if record.score is not None
        if task in (None, record.task) and harness in (None, record.harness)
    )
    played = same = 0
    for (env_id, arguments), group in groupby(chosen, env_flags.env_of):
        with closing(make_chat_env(env_id, arguments)) as made:
            for record in group:
                again = rollouts.replay(made, record)
                played, same = played + 1, same + (again.score == record.score)
                for step in again.steps if show else ():
                    news = [message for message in step.added if message["role"] != "assistant"]
                    print(format_messages([*news, step.reply]), end="\n\n")
                verdict = again.error or first_difference(record, again) or "identical"
                episode = f"{record.task} {record.harness} seed {record.seed}"
                print(printable(f"{episode}: {record.score} then {again.score}; {verdict}"))
    if not played:
        raise UsageError(f"{records} holds no scored episode{' like that' * bool(task or harness)}")
    print(f"{same} of {played} episodes scored the same.")
    if same < played:
        raise typer.Exit(1)
