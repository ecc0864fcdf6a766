"""`harness-gym bank`: the scratchpad's skill bank."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.env_flags import EnvFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.model_flags import ConsolidatorFlags, ModelFlags
from harness_gym.cli.spending_flags import SpendingFlags

app = typer.Typer(
    help="Show, update and analyse a skill bank.", rich_markup_mode=None, no_args_is_help=True
)

Bank = Annotated[Path, typer.Argument(help="A bank's JSON file, or a run's folder of banks.")]
Records = Annotated[Path, typer.Argument(help="A .jsonl file of episode records.")]


def register(parent: typer.Typer) -> None:
    parent.add_typer(app, name="bank")


@app.command()
def show(
    bank: Bank,
    last: Annotated[int, typer.Option(min=0, help="List this many consolidations' changes.")] = 1,
    as_json: options.AsJson = False,
) -> None:
    """Show a bank, and what last changed in it."""
    from harness_gym.envs.bpe import read_bank
    from harness_gym.skills.describing import bank_text

    opened = read_bank(_file(bank))
    print(json.dumps(opened.model_dump(), indent=2) if as_json else bank_text(opened, last))


@app.command()
def diff(old: Bank, new: Bank) -> None:
    """Show what was added (+), removed (-) and changed (~) between two banks."""
    from harness_gym.envs.bpe import read_bank
    from harness_gym.skills.describing import differences

    print("\n".join(differences(read_bank(_file(old)), read_bank(_file(new)))) or "No differences.")


@app.command()
@with_flag_groups
def update(
    bank: Annotated[Path, typer.Argument(help="A bank's JSON file, which is made if need be.")],
    records: Records,
    consolidator_flags: ConsolidatorFlags,
) -> None:
    """Consolidate recorded episodes into a bank. Those that it already has are passed over."""
    from harness_gym.envs.bpe import read_bank
    from harness_gym.rollouts import CollectionError, read_records
    from harness_gym.skills import update_bank
    from harness_gym.skills.describing import round_text

    stored = read_records(records)
    model = consolidator_flags.build()
    if model:
        scored = sum(record.score is not None for record in read_records(records))
        print(f"Episodes for the consolidator to read: up to {scored:,}.", file=sys.stderr)
    exists = bank.expanduser().exists()
    retries = bool(model and exists and read_bank(bank).ledger.pending)
    if not update_bank(bank, stored, model) and not retries:
        print(f"{records} has no scored episode that is new to {bank}.")
        return
    last = read_bank(bank).ledger.history[-1]
    print(round_text(last))
    if last.outcomes.get("failed_calls"):
        raise CollectionError("the model failed; the bank keeps the evidence, so run this again")


@app.command()
@with_flag_groups
def evolve(
    model: ModelFlags,
    env_flags: EnvFlags,
    spending_flags: SpendingFlags,
    consolidator_flags: ConsolidatorFlags,
    out: Annotated[Path, typer.Option(help="A folder. A run in it is resumed.")],
    env: options.Env = "HarnessBPE-ALFWorld-v0",
    start: Annotated[Path | None, typer.Option(help="The first bank. Default: empty.")] = None,
    consolidate_every: Annotated[int, typer.Option(min=1, help="Episodes in a window.")] = 16,
    seed: options.Seed = 0,
    concurrency: options.Concurrency = options.DEFAULT_CONCURRENCY,
    ray: options.Ray = None,
) -> None:
    """Play each task once, and consolidate the bank between windows of them."""
    from harness_gym import skills

    arguments = env_flags.arguments(bank=start and _file(start))
    with spending_flags.metered() as spending:
        bank = skills.evolve(
            env,
            spending.policy(model),
            out=out,
            consolidator=spending.second_model(consolidator_flags, model),
            consolidate_every=consolidate_every,
            seed=seed,
            concurrency=concurrency,
            ray=ray,
            progress=True,
            spending=spending,
            **arguments,
        )
    print(f"Consolidations: {bank.meta.updates}. See {out / 'report.html'} and {_file(out)}.")


@app.command()
def report(
    bank: Bank,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("bank.html"),
) -> None:
    """Plot scratchpad calls and success against updates, and the bank against consolidations."""
    from harness_gym.report import Report
    from harness_gym.skills import analysis_sections
    from harness_space import UsageError

    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out names the page, such as bank.html, not {out}")
    if not (sections := analysis_sections(_file(bank))):
        raise UsageError(f"{bank} has no history yet: harness-gym has not consolidated it")
    print(Report(title="Scratchpad and skill bank", sections=sections).write_html(out.expanduser()))


@app.command()
def sft(
    records: Records,
    out: Annotated[Path, typer.Option(help="A folder for the rows and TRL's settings.")],
    held_out: Annotated[float, typer.Option(help="The share of episodes to hold out.")] = 0.1,
    seed: options.Seed = 42,
) -> None:
    """Write a teacher's won episodes as a row for each turn, split by episode."""
    from harness_gym.rollouts import read_records
    from harness_gym.skills import export_sft
    from harness_space import UsageError

    stored, out = read_records(records), out.expanduser()
    for name in ("train.jsonl", "validation.jsonl"):
        if (out / "data" / name).resolve() == records.expanduser().resolve():
            raise UsageError(f"--out would overwrite the records in {records}; name another folder")
    for part, (episodes, rows) in export_sft(stored, out, held_out=held_out, seed=seed).items():
        print(f"{part}: {rows} rows of {episodes} episodes")
    print(f"Train with: trl sft --config {out / 'sft.yaml'}")


def _file(bank: Path) -> Path:
    return bank / "bank.json" if bank.expanduser().is_dir() else bank
