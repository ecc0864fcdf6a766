"""`harness-gym check`: finds the mistakes in a space's file."""

from math import prod
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from harness_space import Space


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    file: Annotated[str, typer.Argument(help="A space's YAML file, or a bundled space's name.")],
    show: Annotated[
        bool, typer.Option("--show", help="Print a sample conversation for each realization.")
    ] = False,
) -> None:
    """Check a space's file: render every template, and dry-run every realization."""
    from harness_gym.envs.clawgym.tools import TOOLS
    from harness_gym.envs.core.transcript import format_prompts, printable
    from harness_space.config.dry_run import dry_run, solo_harnesses, warnings_about
    from harness_space.config.loading import checked_space, space_file

    space = checked_space(space_file(file))
    for label, harness in solo_harnesses(space).items():
        prompts = dry_run(harness, TOOLS)
        if show:
            print(f"===== {label}, in {harness} =====\n{format_prompts(prompts)}\n")
    print(printable(_outline(space)))
    for warning in warnings_about(space, TOOLS):
        print(printable(f"warning: {warning}"))
    print(printable(f"{file}: no mistakes found"))


def _outline(space: "Space") -> str:
    lines = []
    for component in space.components:
        lines.append(f"{component.key}: {component.title}")
        lines += [f"  {each.label:4} {each.title}" for each in component.realizations]
    count = prod(space.levels)
    size = f"{count} harness{'es' * (count > 1)}"
    return "\n".join([*lines, f"{size}, base {space.base}, fingerprint {space.fingerprint}"])
