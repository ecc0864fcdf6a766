"""What every command that runs a study shares: the model, the dry run, the cap and the printout."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli.env_flags import EnvFlags
from harness_gym.cli.model_flags import ModelFlags, SecondModel
from harness_gym.cli.options import AsJson
from harness_gym.envs.core.transcript import printable
from harness_gym.report import Result
from harness_gym.rollouts import Policy, Spending
from harness_gym.runs import Count, Options, Study
from harness_gym.runs.cost_estimate import StandIn, estimate_cost
from harness_gym.runs.gate import Gate
from harness_gym.runs.study import ResultT
from harness_space import UsageError

DRY_RUN_OVER = "This was a dry run: no model was asked, and nothing was written."


class CostFlags(Options):
    dry_run: bool = False
    """Estimate tokens, cost and sensitivity. Ask no model."""
    prices: tuple[float, float] | None = None
    """Dollars for a million tokens, read and written."""
    token_cap: Count | None = None
    """Stop, in balance, before so many tokens in all."""

    def spending(self) -> Spending:
        return Spending(self.token_cap, self.prices)


@dataclass
class RunFlags:
    model: ModelFlags
    cost: CostFlags
    assume_turns: Annotated[
        int | None, typer.Option(min=1, help="For --dry-run: an episode's turns. Default: 6.")
    ] = None
    as_json: AsJson = False

    def __post_init__(self) -> None:
        if self.assume_turns and not self.cost.dry_run:
            raise UsageError("--assume-turns goes with --dry-run")
        self._spending, self._stand_in = self.cost.spending(), StandIn()

    def policy(self, tools: bool = True, asides: bool = False) -> Policy:
        """`asides` says that requests without tools are no turns, as in a black box."""
        self._stand_in = StandIn(asides, self.model.max_tokens)
        return self._stand_in if self.cost.dry_run else self.model.policy(tools)

    def second_model(self, flags: SecondModel) -> Policy | None:
        if flags.is_given:
            role = flags.role.replace("-", " ")
            self._spending.advice.append(f"The {role}'s tokens come on top.")
            if self.cost.dry_run:
                return StandIn()
        return flags.build(self.model)

    def execute(
        self, kind: type[Study[ResultT]], env_kwargs: dict[str, Any], **options: Any
    ) -> ResultT:
        """A dry run prints its estimate and ends the command. `policy` is `--model` by default."""
        if taken := sorted(env_kwargs.keys() & kind.model_fields.keys()):
            raise UsageError(f"--env-args cannot set {taken[0]!r}, which is the command's own")
        options["policy"] = options.get("policy") or self.policy()
        spending = self._spending
        study = kind(**env_kwargs | options, progress=True, spending=spending)
        if self.cost.dry_run:
            self._print_estimate(study)
            raise typer.Exit
        if not spending.token_cap:
            spending.advice.append("--dry-run estimates the cost, and --token-cap limits it.")
        with prints_to_stderr():
            result = study.execute()
        print_spent(spending)
        return result

    def show(self, result: Result, folder: Path | None, gate: Gate | None = None) -> None:
        """Prints the result, and exits with 1 if it or the gate has failed."""
        show(result, folder, self.as_json, gate)
        if result.has_failed:
            raise typer.Exit(1)

    def _print_estimate(self, study: Study[Any]) -> None:
        with prints_to_stderr():
            plan, spending = study.make_plan(), self._spending
            records = study.episodes_file()
            if study.fresh:
                plan, records = replace(plan, parts=None), None
            estimate = estimate_cost(
                plan, study.setup(plan), records, self._stand_in, self.assume_turns
            )
        if self.as_json:
            print(json.dumps(estimate.to_dict(spending.prices), indent=2))
        else:
            lines = estimate.lines(spending.prices, spending.token_cap)
            print(*lines, *spending.advice, DRY_RUN_OVER, sep="\n")


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Standard output is for the result, and users' tools, or programs that they run, may print."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def print_spent(spending: Spending) -> None:
    if spending.prices is not None:
        print(f"Used: {spending.usage.in_words(spending.prices)}.", file=sys.stderr)
    for note in spending.notes():
        print(note, file=sys.stderr)


def show(
    result: Result,
    folder: Path | None,
    as_json: bool,
    gate: Gate | None = None,
    markdown: bool = False,
) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=2), flush=True)
    else:
        print(result.markdown() if markdown else result.text(folder), flush=True)
    if gate is not None and gate.is_set and (failures := gate.failures(result.gate_figures())):
        print(printable(f"gate failed: {'; '.join(failures)}"), file=sys.stderr)
        raise typer.Exit(1)


def command_for(kind: type[Study[Any]]) -> Callable[..., None]:
    """For a study that needs no flags but its own options, the env's and the model's."""

    def command(options: dict[str, Any], flags: RunFlags, env_flags: EnvFlags) -> None:
        flags.show(flags.execute(kind, env_flags.arguments(), **options), options["out"])

    command.__annotations__["options"] = Annotated[dict[str, Any], kind]
    return command
