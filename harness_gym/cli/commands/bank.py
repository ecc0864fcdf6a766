"""`harness-gym bank`: the scratchpad's skill bank."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli.env_flags import EnvFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.model_flags import ConsolidatorFlags
from harness_gym.cli.options import AsJson, Seed
from harness_gym.cli.run_flags import DRY_RUN_OVER, CostFlags, RunFlags
from harness_gym.envs.bpe import read_bank
from harness_gym.report import Report
from harness_gym.rollouts import CollectionError, read_records
from harness_gym.skills import analysis_sections, export_sft, update_bank
from harness_gym.skills.evolve import Evolution
from harness_gym.skills.result import bank_text, differences, round_text
from harness_gym.skills.update import estimate_update
from harness_space import UsageError

command = typer.Typer(rich_markup_mode=None, no_args_is_help=True)

Bank = Annotated[Path, typer.Argument(help="A bank's JSON file, or a run's folder of banks.")]
Records = Annotated[Path, typer.Argument(help="A .jsonl file of episode records.")]


@command.command()
def show(
    bank: Bank,
    last: Annotated[int, typer.Option(min=0, help="List this many consolidations' changes.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Show a bank, and what last changed in it."""
    opened = read_bank(_file(bank))
    print(json.dumps(opened.model_dump(), indent=2) if as_json else bank_text(opened, last))


@command.command()
def diff(old: Bank, new: Bank) -> None:
    """Show what was added (+), removed (-) and changed (~) between two banks."""
    print("\n".join(differences(read_bank(_file(old)), read_bank(_file(new)))) or "No differences.")


@command.command()
@with_flag_groups
def update(
    bank: Annotated[Path, typer.Argument(help="A bank's JSON file, which is made if need be.")],
    records: Records,
    consolidator: ConsolidatorFlags,
    cost: CostFlags,
) -> None:
    """Consolidate recorded episodes into a bank. Those that it already has are passed over."""
    stored, spending = read_records(records), cost.spending()
    if consolidator.is_given:
        calls, usage = estimate_update(bank, read_records(records))
        estimate = f"Requests to make: {calls:,}. Estimate: {usage.in_words(spending.prices)}."
        typer.echo(estimate, err=not cost.dry_run)
        if cost.dry_run:
            print(DRY_RUN_OVER)
            return
    elif cost != CostFlags():
        raise UsageError("--dry-run, --prices and --token-cap go with --consolidator")
    model = consolidator.build()
    if not update_bank(bank, stored, model, spending) and not (model and calls):
        print(f"{records} has no scored episode that is new to {bank}.")
        return
    last = read_bank(bank).ledger.history[-1]
    print(round_text(last))
    if model:
        capped = " The cap stopped it; run it again to go on." * spending.is_capped
        typer.echo(f"Used: {spending.usage.in_words(spending.prices)}.{capped}", err=True)
    if last.outcomes.get("failed_calls"):
        raise CollectionError("the model failed; the bank keeps the evidence, so run this again")


@command.command()
@with_flag_groups
def evolve(
    options: Annotated[dict[str, Any], Evolution],
    flags: RunFlags,
    env_flags: EnvFlags,
    consolidator: ConsolidatorFlags,
    start: Annotated[Path | None, typer.Option(help="The first bank. Default: empty.")] = None,
) -> None:
    """Play each task once, and consolidate the bank between windows of them."""
    arguments = env_flags.arguments(bank=start and _file(start))
    options |= {"bank": arguments.pop("bank", None), "policy": flags.policy()}
    options["consolidator"] = flags.second_model(consolidator)
    flags.show(flags.execute(Evolution, arguments, **options), options["out"])


@command.command()
def report(
    bank: Bank,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("bank.html"),
) -> None:
    """Plot scratchpad calls and success against updates, and the bank against consolidations."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out names the page, such as bank.html, not {out}")
    if not (sections := analysis_sections(_file(bank))):
        raise UsageError(f"{bank} has no history yet: harness-gym has not consolidated it")
    print(Report(title="Scratchpad and skill bank", sections=sections).write_html(out.expanduser()))


@command.command()
def sft(
    records: Records,
    out: Annotated[Path, typer.Option(help="A folder for the rows and TRL's settings.")],
    held_out: Annotated[float, typer.Option(help="The share of episodes to hold out.")] = 0.1,
    seed: Seed = 42,
) -> None:
    """Write a teacher's won episodes as a row for each turn, split by episode."""
    stored, out = read_records(records), out.expanduser()
    for name in ("train.jsonl", "validation.jsonl"):
        if (out / "data" / name).resolve() == records.expanduser().resolve():
            raise UsageError(f"--out would overwrite the records in {records}; name another folder")
    for part, (episodes, rows) in export_sft(stored, out, held_out=held_out, seed=seed).items():
        print(f"{part}: {rows} rows of {episodes} episodes")
    print(f"Train with: trl sft --config {out / 'sft.yaml'}")


def _file(bank: Path) -> Path:
    return bank / "bank.json" if bank.expanduser().is_dir() else bank
