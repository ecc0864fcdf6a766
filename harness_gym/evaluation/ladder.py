"""The ladder: one model's score under harnesses that are less and less like those of training."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from harness_gym.envs import HarnessEnv
from harness_gym.evaluation.design import fixed_design
from harness_gym.evaluation.evaluate import Evaluation
from harness_gym.evaluation.remembered_names import calls_from_memory, shown_names
from harness_gym.report import Finding, IntervalPlot, Report, Result, Section, Table
from harness_gym.report.causes import NOT_THE_MODELS, common_causes
from harness_gym.report.phrases import CAPPED, bounds, interval, points, units
from harness_gym.report.result import GateFigures
from harness_gym.report.rows import Row, row_of, task_scores
from harness_gym.report.sections import Cell, Figure, episodes_address
from harness_gym.rollouts import Policy
from harness_gym.rollouts.failure_limit import why_no_score
from harness_gym.rollouts.make_env import EnvSource, make_chat_env
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.runs import NO_FLAG, ClusterOptions, Count, Plan, Run, Study
from harness_gym.runs.folder import StoredRun, check_holds_no_episodes
from harness_gym.runs.options import Sentences
from harness_gym.stats import Estimate, Scale, clustered_mean, paired_comparison, smallest_effect
from harness_gym.stats.means import means_by
from harness_gym.storage import formats
from harness_space import UsageError, harness_set

BASE, HELD_OUT, UNSEEN = "the base harness", "the held-out set", "unseen draws"

Episode = tuple[str, str, int]
"""A task, a harness and a seed."""

_FIXED_BY_THE_LADDER = ("space", "harnesses", "base", "budget", "play", "outside")
_KEY = (
    "The held-out set has new combinations of the words and styles that training uses. Unseen "
    "draws have words and styles that training never uses."
)


def evaluate_ladder(env: EnvSource, policy: Policy, **options: Any) -> dict[str, Any]:
    """Scores a policy on ever less familiar harnesses, to show how much it has memorised.

    `out/heldout` gets an evaluation under the base harness and the held-out set, and
    `out/unseen` one under the same names in the unseen space.

    Args:
        env: An env id, or a function that makes an env.
        policy: A callable from an observation to a reply, such as an `OpenAIPolicy`.
        **options: The fields of `Ladder`, of which `out` is required, and arguments for the env.

    Returns:
        The contents of `ladder.json`. Its `drop` is that from the held-out set to unseen draws, and
        `memorised` the part of it in episodes that called a tool by a name from training.
    """
    return Ladder(env=env, policy=policy, **options).execute().to_dict()


class Rung(BaseModel):
    name: str
    episodes: int
    unscored: int
    tasks: int
    score: Estimate | None
    from_base: Estimate | None


class LadderResult(Result):
    """An earlier release stored no `drop`, and called all of it `memorised`.

    `base` is the base harness's name.
    """

    format: str = formats.LADDER.name
    source: str = ""
    base: str = "S0T0O0C0W0"
    rungs: list[Rung]
    drop: dict[str, Any] | None = None
    memorised: dict[str, Any] | None
    _is_in_its_run: bool = True

    @classmethod
    def of(
        cls, rungs: Mapping[str, list[Row]], from_memory: Collection[Episode] = (), **about: Any
    ) -> Self:
        """`rungs` has the episodes of `BASE`, `HELD_OUT` and `UNSEEN`, and then any program's.

        `from_memory` are the unseen episodes that called a tool by a name from training.
        """
        base = task_scores(rungs[BASE])
        scale = Scale.of(row.score for rows in rungs.values() for row in rows)
        found = {name: _rung(name, rows, base, scale) for name, rows in rungs.items()}
        has_scores = found[HELD_OUT].score and found[UNSEEN].score
        drop = _drop(rungs[HELD_OUT], rungs[UNSEEN], scale) if has_scores else None
        return cls(
            rungs=list(found.values()),
            drop=drop,
            memorised=drop
            and drop | _memorised(rungs[HELD_OUT], rungs[UNSEEN], from_memory, scale),
            causes=_causes(rungs[HELD_OUT], rungs[UNSEEN]),
            **about,
        )

    @classmethod
    def rebuilt(cls, run: Path, folder: Path) -> Self:
        """Writes the page of the ladder that is stored in `run`."""
        if (result := cls.read(run)) is None:
            raise UsageError(f"the ladder in {run} is unfinished; run it again")
        check_holds_no_episodes(folder)
        result._is_in_its_run = folder.resolve() == run.resolve()
        result.page().write(folder)
        return result

    def _addresses(self) -> dict[str, str]:
        pages = ["heldout/report.html", "unseen/report.html"]
        pages.insert(0, pages[0] + episodes_address(under=self.base))
        names = (rung.name for rung in self.rungs)
        return dict(zip(names, pages, strict=False)) if self._is_in_its_run else {}

    def page(self, title: str | None = None) -> Report:
        report = super().page(f"The ladder for {self.model}")
        report.notes.append("The folders heldout and unseen have the reports with episodes.")
        return report

    def sections(self) -> list[Section]:
        link = self._addresses().get(self.rungs[1].name, "")
        causes = [Finding(c["headline"], c["text"], "cause", link, c["fix"]) for c in self.causes]
        changes = {rung.name: rung.from_base for rung in self.rungs[1:] if rung.from_base}
        title = "The change from the base harness, on the tasks that both played"
        plots = [IntervalPlot(title, changes, addresses=self._addresses())] if changes else []
        return [Section("The ladder", _KEY, [*causes, *self.brief()[0].items, *plots])]

    def brief(self) -> list[Section]:
        rows: list[list[Cell]] = []
        for rung in self.rungs:
            score, address = rung.score, self._addresses().get(rung.name, "")
            figure = score and Figure(points(score.estimate), address)
            ends = score and Figure(bounds(score.to_dict()))
            rows.append([rung.name, figure, ends, rung.tasks, rung.episodes, rung.unscored])
        columns = ["Played under", "Score", "95% interval", "Tasks", "Episodes", "Unscored"]
        said = drop_in_words(self.drop or self.memorised, self.drop and self.memorised)
        scores = (rung.score for rung in self.rungs if rung.score)
        scale = Scale.of(end for s in scores for end in (s.estimate, s.low, s.high))
        table = Table(f"Scores, {units(scale)}", columns, rows)
        return [Section("The ladder", items=[Finding("On unseen harnesses", said), table])]

    @property
    def has_failed(self) -> bool:
        """A cap may leave no room for the second half, and that is no failure."""
        return self.memorised is None and not self.stopped_at_cap

    def gate_figures(self) -> GateFigures:
        """The score is that of the unseen draws."""
        score, drop = self.rungs[2].score, self.drop or self.memorised
        return GateFigures(
            score.estimate if score else None,
            (drop["estimate"], "from the held-out set to unseen draws") if drop else None,
            sum(rung.unscored for rung in self.rungs) / sum(rung.episodes for rung in self.rungs),
            CAPPED * self.stopped_at_cap,
        )


def _listed(given: object) -> object:
    return [given] if isinstance(given, str | os.PathLike) else given


class Ladder(ClusterOptions, Study[LadderResult]):
    """Says how much of a policy's score rests on harnesses that it has memorised."""

    kind = "ladder"

    programs: Annotated[list[Path], BeforeValidator(_listed)] = Field(default=[])
    """Folders that `harness-gym blackbox` wrote for this model. Each program becomes a rung."""
    runs: Count | None = None
    """Episodes of each task and harness. Default: 1."""
    judge: Annotated[Policy | None, NO_FLAG] = None
    """A policy that grades each transcript on six kinds of behaviour."""
    notes: Annotated[Sentences, NO_FLAG] = Field(default=[])
    """Sentences to show under the report's title."""
    _seen_space: str = "paper"

    @model_validator(mode="after")
    def _chooses_its_harnesses(self) -> Self:
        for name in _FIXED_BY_THE_LADDER:
            if (self.model_extra or {}).pop(name, None) is not None:
                raise UsageError(
                    f"the ladder chooses its own harnesses, so it takes no {name}; "
                    "set its size with limit and runs"
                )
        return self

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return {**super().env_kwargs, "space": self._seen_space}

    def open_env(self) -> Any:
        return make_chat_env(self.env, super().env_kwargs)

    def episodes_file(self) -> None:
        return None

    def plan(self, env: HarnessEnv) -> Plan:
        self._source, tasks = env.family.source, self.sample(env.task_ids)
        self._seen_space = "agent" if env.varies_in_flight else "paper"
        self._unseen_space = "agent-unseen" if env.varies_in_flight else "unseen"
        self._held_out = harness_set("heldout", self._seen_space)
        self._programs, self._remarks = self._program_rungs()
        first, second = (
            fixed_design(self._held_out, self.seed, base).jobs(tasks, self.runs or 1)
            for base in (True, False)
        )
        self._second_share = len(second) / (len(first) + len(second))
        return Plan(
            first + second,
            smallest_effect=partial(smallest_effect, len(second), len(second), len(tasks)),
            parts={self.out / "heldout" / EPISODES: first, self.out / "unseen" / EPISODES: second},
        )

    def run(self, run: Run) -> LadderResult:
        # An earlier result must not pass for this run's, should this one be cut short.
        (run.folder / "ladder.json").unlink(missing_ok=True)
        spending, smaller = run.spending, {}
        with spending.holding_back(self._second_share):
            seen = self._evaluate(run, "heldout", space=self._seen_space, base=True)
        if was_capped := spending.is_capped:
            groups = Counter(task for task, _ in _groups(seen))
            smaller = {"runs": max(groups.values()), "limit": len(groups), "judge": None}
        unseen, spending.is_capped = [], False
        has_begun = (self.out / "unseen" / EPISODES).exists()
        if has_begun or not spending.stops_before(len(self._held_out)):
            unseen = self._evaluate(run, "unseen", space=self._unseen_space, base=False, **smaller)
        spending.is_capped |= was_capped
        # A cap may stop either half a little before the other.
        shared = _groups(seen) & _groups(unseen or seen)
        seen, unseen = ([r for r in rows if (r.task, r.seed) in shared] for rows in (seen, unseen))
        rungs = {
            BASE: [row for row in seen if row.is_reference],
            HELD_OUT: [row for row in seen if not row.is_reference],
            UNSEEN: unseen,
        }
        notes = self.notes + self._remarks
        from_memory = self._from_memory() if unseen else ()
        base = self._held_out[0].space.base.name
        return LadderResult.of(
            rungs | self._programs, from_memory, source=self._source, base=base, notes=notes
        )

    def _from_memory(self) -> set[Episode]:
        seen, unseen = (StoredRun.at(self.out / name).records() for name in ("heldout", "unseen"))
        familiar = {name for record in seen for name in shown_names(record)}
        return {(r.task, r.harness, r.seed) for r in unseen if calls_from_memory(r, familiar)}

    def _evaluate(self, run: Run, name: str, **own: Any) -> list[Row]:
        options = {option: value for option, value in self if option in Evaluation.model_fields}
        options |= {"out": self.out / name, "harnesses": "heldout", "spending": run.spending}
        Evaluation(**self.env_kwargs | options | own).execute()
        return [row_of(record) for record in StoredRun.at(self.out / name).records()]

    def _program_rungs(self) -> tuple[dict[str, list[Row]], list[str]]:
        """Each program's episodes, and what the reader should know of them."""
        rungs, remarks, model, source = defaultdict(list), [], self.model_name, self._source
        composed = {
            harness.name for space in ("paper", "agent") for harness in harness_set("all", space)
        }
        for folder in dict.fromkeys(self.programs):
            run = StoredRun.at(folder)
            rows = [row for row in map(row_of, run.records()) if row.harness not in composed]
            if not rows:
                raise UsageError(
                    f"{folder} has no episode of a program; see `harness-gym blackbox`"
                )
            if others := {row.source for row in rows} - {"", source}:
                raise UsageError(
                    f"{folder} was played on {min(others)}, and this ladder on {source}"
                )
            if run.manifest.model != model:
                remarks.append(f"The programs in {folder} ran {run.manifest.model}, not {model}.")
            for row in rows:
                rungs[f"the program {row.harness}"].append(row)
        return rungs, remarks


def drop_in_words(drop: Mapping[str, Any] | None, memorised: Mapping[str, Any] | None) -> str:
    if drop is None:
        return "Too few episodes were scored on both rungs to measure a drop."
    if drop["held_out"] == drop["unseen"] == 0:
        return "The score is zero on both rungs, which says nothing about memorising."
    said = (
        f"From {HELD_OUT} to {UNSEEN} the score goes from {points(drop['held_out'])} to "
        f"{points(drop['unseen'])}, a drop of {points(drop['estimate'])} points{interval(drop)}."
    )
    if drop["low"] == drop["high"]:
        said += " There is no interval, so play more tasks."
    elif drop["low"] <= 0 < drop["estimate"]:
        said += " On so few tasks, that may be noise."
    if memorised is None or drop["estimate"] <= 0:
        return said
    if memorised["estimate"] <= 0:
        return f"{said} No loss came with a tool's name from training, so it shows no memorising."
    return (
        f"{said} The model has memorised tools' names: it lost {points(memorised['estimate'])} "
        "points in episodes where it called one from training that was not shown."
    )


def _causes(held_out: list[Row], unseen: list[Row]) -> list[dict[str, Any]]:
    """Bad calls under unseen draws are what the ladder measures, but a cut there is not."""
    seen, new = (
        common_causes(row.cause for row in rows if row.score is not None)
        for rows in (held_out, unseen)
    )
    unnamed = set(NOT_THE_MODELS) - {each["cause"] for each in seen}
    return [each for each in new if each["cause"] in unnamed] + seen


def _groups(rows: Iterable[Row]) -> set[tuple[str, int]]:
    return {(row.task, row.seed) for row in rows}


def _rung(name: str, rows: list[Row], base: Mapping[str, float], scale: Scale) -> Rung:
    scores, unscored = task_scores(rows), sum(row.score is None for row in rows)
    has_score = bool(scores) and not why_no_score(len(rows), unscored)
    paired = paired_comparison(base, scores, scale) if has_score else None
    return Rung(
        name=name,
        episodes=len(rows),
        unscored=unscored,
        tasks=len(scores),
        score=clustered_mean(scores.values(), scale=scale) if has_score else None,
        from_base=paired.change if paired else None,
    )


def _drop(held_out: list[Row], unseen: list[Row], scale: Scale) -> dict[str, Any] | None:
    """Paired by task and by harness name, so that unscored episodes cannot tilt it."""
    before, after = (
        means_by(((row.task, row.harness), row.score) for row in rows if row.score is not None)
        for rows in (held_out, unseen)
    )
    if (drop := paired_comparison(after, before, scale, itemgetter(0))) is None:
        return None
    sides = {"held_out": drop.second, "unseen": drop.first, "tasks": drop.tasks}
    return {**drop.change.to_dict(), **sides}


def _memorised(
    held_out: list[Row], unseen: list[Row], from_memory: Collection[Episode], scale: Scale
) -> dict[str, Any]:
    """The drop that is left if every other unseen episode scores as its held-out twin did."""
    twins = means_by(((r.task, r.harness), r.score) for r in held_out if r.score is not None)
    rows = [
        row
        if row.score is None or (row.task, row.harness, row.seed) in from_memory
        else replace(row, score=twins.get((row.task, row.harness)))
        for row in unseen
    ]
    found = _drop(held_out, rows, scale) or {}
    return {key: found[key] for key in ("estimate", "low", "high", "p")}
