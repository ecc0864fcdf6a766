"""`harness-gym tune`: the best configuration that a budget of episodes can find."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness_gym.cli import models, options
from harness_gym.cli.commands.eval import Scripted

if TYPE_CHECKING:
    from harness_gym.controllers.tuning import Tuning

DEFAULT_ENV = "HarnessLevers-CRM-v0"
DEFAULT_CONCURRENCY = 4

Out = Annotated[Path, typer.Option("--out", help="A folder. A run in it is resumed.")]
Budget = Annotated[int, typer.Option("--budget", min=1, help="Episodes in all.")]
ConfirmPairs = Annotated[
    int | None,
    typer.Option("--confirm-pairs", min=0, help="Held-out pairs. Default: a third of the budget."),
]
Optimiser = Annotated[
    str, typer.Option("--optimiser", help="effects (ours), random, bandit, reinforce or static.")
]
Start = Annotated[
    str | None, typer.Option("--start", help="The one to beat. Default: the static or base one.")
]
Warm = Annotated[bool, typer.Option("--warm", help="Begin by favouring the start.")]
Baseline = Annotated[
    Path | None, typer.Option("--baseline", help="Start warm from what `levers compile` wrote.")
]
MaxViolations = Annotated[
    int | None, typer.Option("--max-violations", min=1, help="Stop once so many break a rule.")
]
Weights = Annotated[
    str | None, typer.Option("--weights", help='The reward\'s weights, as {"tokens": 0.1}.')
]
Space = Annotated[str | None, typer.Option("--space", help="For a chat env: a name or YAML file.")]


def register(app: typer.Typer) -> None:
    app.command("tune")(run_tuning)


def run_tuning(
    model: models.Model,
    out: Out,
    env: options.Env = DEFAULT_ENV,
    tasks: options.Tasks = None,
    base_url: models.BaseUrl = None,
    budget: Budget = 120,
    confirm_pairs: ConfirmPairs = None,
    optimiser: Optimiser = "effects",
    start: Start = None,
    warm: Warm = False,
    baseline: Baseline = None,
    max_violations: MaxViolations = None,
    weights: Weights = None,
    space: Space = None,
    seed: options.Seed = 0,
    sandbox: options.Sandbox = "auto",
    python: options.Python = None,
    api_key_env: models.ApiKeyEnv = None,
    local: models.Local = False,
    chat_template: models.ChatTemplate = None,
    temperature: models.Temperature = None,
    top_p: models.TopP = None,
    max_tokens: models.MaxTokens = None,
    extra_body: models.ExtraBody = None,
    timeout: models.Timeout = models.DEFAULT_TIMEOUT,
    retries: models.Retries = models.DEFAULT_RETRIES,
    concurrency: models.Concurrency = DEFAULT_CONCURRENCY,
    scripted: Scripted = False,
    as_json: options.AsJson = False,
) -> None:
    """Find the best levers or harness for a frozen model, and confirm it on held-out tasks."""
    flags = dict(locals())
    from harness_gym.controllers import load_controller
    from harness_gym.controllers.tuning import tune

    compiled = None if baseline is None else load_controller(baseline, "levers")
    env_kwargs = env_arguments(flags)
    tuning = tune(
        env,
        policy_of(flags),
        out=out,
        budget=budget,
        confirm_pairs=confirm_pairs,
        optimiser=optimiser,
        start=start,
        warm=warm,
        baseline=compiled,
        max_violations=max_violations,
        seed=seed,
        concurrency=1 if local else concurrency,
        scripted=scripted,
        progress=True,
        **env_kwargs,
    )
    show(tuning, out, as_json)


def policy_of(flags: dict[str, Any]) -> Any:
    """The policy that a command's model flags describe."""
    names = ("api_key_env", "local", "chat_template", "temperature", "top_p", "max_tokens")
    chosen = {name: flags[name] for name in (*names, "extra_body", "timeout", "retries")}
    return models.build_policy(flags["model"], flags["base_url"], **chosen)


def env_arguments(flags: dict[str, Any]) -> dict[str, Any]:
    """Defaults stay out of the records, so that Python can resume what a command began."""
    from harness_space import UsageError

    given = {name: flags.get(name) for name in ("tasks", "space", "sandbox", "python", "weights")}
    has_levers = "HarnessLevers-" in flags["env"]
    misplaced = "space" if has_levers else "weights"
    if given[misplaced] is not None:
        raise UsageError(f"--{misplaced} does not go with {flags['env']}")
    if given["weights"] is not None:
        given["weights"] = models.json_object("--weights", given["weights"])
    return {name: value for name, value in given.items() if value is not None}


def show(tuning: "Tuning", out: Path, as_json: bool) -> None:
    if as_json:
        print(json.dumps(tuning.to_dict(), indent=2))
    else:
        print(tuning.verdict)
        if tuning.start_reward is not None:
            print(f"Held-out reward of the start: {tuning.start_reward}")
        print(f"{tuning.episodes} episodes, {tuning.unscored} unscored. See {out / 'report.html'}")
    if tuning.unscored == tuning.episodes:
        raise typer.Exit(1)
