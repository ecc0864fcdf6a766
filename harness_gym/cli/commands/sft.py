"""`harness-gym sft`: successful episodes as chat rows."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli import options
from harness_gym.cli.env_flags import RecordedEnvFlags
from harness_gym.policies.templates import load_tokenizer
from harness_gym.rollouts import CollectionError, EpisodeRecord, read_records
from harness_gym.rollouts.record_lines import records_file
from harness_gym.schedule.files import save_rows
from harness_gym.sft import chat_rows, rerender
from harness_gym.sft.rows import check_layout
from harness_space import UsageError

_ABLATED_AGENT = re.compile(r"without-(paragraph|tool)-.+|lean-[0-9a-f]{8}")


def command(
    env_flags: RecordedEnvFlags,
    records: Annotated[Path, typer.Argument(help="A .jsonl file of episode records.")],
    out: Annotated[Path, typer.Option(help="The .jsonl file of rows.")],
    min_score: Annotated[float, typer.Option(help="The lowest score to keep.")] = 1.0,
    harnesses: Annotated[
        str | None, typer.Option(help="Play each episode again under these, such as train.")
    ] = None,
    layout: Annotated[str, typer.Option(help="segment, step or messages.")] = "segment",
    model: Annotated[
        str | None, typer.Option(help="The model to train. The rows then hold its tokens too.")
    ] = None,
    chat_template: Annotated[
        str | None, typer.Option(help="chatml or a Jinja file, in place of --model's own.")
    ] = None,
    concurrency: options.Concurrency = options.DEFAULT_CONCURRENCY,
) -> None:
    check_layout(layout)
    out, stored = out.expanduser(), read_records(records)
    if out.exists() and out.samefile(records_file(records)):
        raise UsageError(f"--out would overwrite the records in {records}; name another file")
    if chat_template and not model:
        raise UsageError("--chat-template needs --model, whose tokenizer it is for")
    tokenizer = load_tokenizer(model, chat_template) if model else None
    counts: Counter[str] = Counter()

    def successful(episodes: Iterator[EpisodeRecord], kind: str) -> Iterator[EpisodeRecord]:
        for record in episodes:
            if _ABLATED_AGENT.fullmatch(record.harness):
                counts["ablated"] += 1
                continue
            counts[kind] += 1
            if record.score is not None and record.score >= min_score and record.steps:
                counts[f"{kind} and kept"] += 1
                yield record

    def played_again(episodes: Iterator[EpisodeRecord], under: str) -> Iterator[EpisodeRecord]:
        for (env_id, kwargs), group in groupby(episodes, env_flags.env_of):
            yield from rerender(env_id, group, under, env_kwargs=kwargs, concurrency=concurrency)

    def rows() -> Iterator[dict[str, Any]]:
        episodes = successful(stored, "read")
        if harnesses:
            episodes = successful(played_again(episodes, harnesses), "played")
        for record in episodes:
            yield from chat_rows(record, layout, tokenizer)
        if not counts["read and kept"]:
            raise UsageError(
                f"none of the {counts['read']} episodes in {records} scores {min_score:g} or more; "
                "lower --min-score"
            )
        if harnesses and not counts["played and kept"]:
            raise CollectionError("no episode kept its score; `harness-gym replay` shows why")

    written = save_rows(rows(), out)
    if counts["ablated"]:
        print(f"Left out {counts['ablated']} episodes of agents with a part removed.")
    print(f"{counts['read and kept']} of {counts['read']} episodes score {min_score:g} or more.")
    if harnesses:
        print(f"Played again, {counts['played and kept']} of {counts['played']} still do.")
    print(f"Wrote {written} rows to {out}.")
