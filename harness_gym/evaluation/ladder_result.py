"""A ladder's result, as `ladder.json` holds it, and its page."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from harness_gym.report import Finding, IntervalPlot, Result, Section, Table
from harness_gym.report.causes import NOT_THE_MODELS, common_causes
from harness_gym.report.episodes import Episodes, transcripts_address
from harness_gym.report.html import render_page
from harness_gym.report.phrases import CAPPED, bounds, interval, left_out_in_words, points, units
from harness_gym.report.report import PAGE
from harness_gym.report.result import GateFigures
from harness_gym.report.rows import Row, task_scores
from harness_gym.report.sections import Cell, Figure, episodes_address
from harness_gym.rollouts.failure_limit import why_no_score
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.runs.folder import StoredRun, check_holds_no_episodes
from harness_gym.stats import Estimate, Scale, clustered_mean, paired_comparison
from harness_gym.stats.means import means_by
from harness_gym.storage import formats
from harness_gym.storage.atomic_write import write_atomically
from harness_space import UsageError

BASE, HELD_OUT, UNSEEN = "the base harness", "the held-out set", "unseen draws"

SEEN_HALF, UNSEEN_HALF = "heldout", "unseen"
"""The folders of its two evaluations."""

_NAMES_SAID, _NAMES_LISTED = 3, 12
_HALF_HAS = (
    "the effect of each part of the held-out harnesses",
    "the effects under unseen draws, and which draws matter",
)
_KEY = (
    "The held-out set has new combinations of the words and styles that training uses. Unseen "
    "draws have words and styles that training never uses."
)


class Rung(BaseModel):
    name: str
    episodes: int
    unscored: int
    tasks: int
    score: Estimate | None
    from_base: Estimate | None


class Remembered(BaseModel):
    """The name of a `tool` or an `argument`, and how many unseen episodes used it."""

    name: str
    kind: str
    episodes: int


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
    remembered: list[Remembered] = Field(default=[])
    _rows: Sequence[Row] = ()
    _linked: Sequence[str] = ()

    @classmethod
    def of(cls, rungs: Mapping[str, list[Row]], **about: Any) -> Self:
        """`rungs` has the episodes of `BASE`, `HELD_OUT` and `UNSEEN`, and then any program's."""
        base = task_scores(rungs[BASE])
        scale = Scale.of(row.score for rows in rungs.values() for row in rows)
        found = {name: _rung(name, rows, base, scale) for name, rows in rungs.items()}
        has_scores = found[HELD_OUT].score and found[UNSEEN].score
        drop = _drop(rungs[HELD_OUT], rungs[UNSEEN], scale) if has_scores else None
        names = Counter(name for row in rungs[UNSEEN] for name in row.remembered.items())
        return cls(
            rungs=list(found.values()),
            drop=drop,
            memorised=drop and drop | _memorised(rungs[HELD_OUT], rungs[UNSEEN], scale),
            remembered=[
                Remembered(name=n, kind=k, episodes=e) for (n, k), e in names.most_common()
            ],
            causes=_causes(rungs[HELD_OUT], rungs[UNSEEN]),
            **about,
        )

    @classmethod
    def rebuilt(cls, run: Path, folder: Path) -> Self:
        """Writes the page of the ladder that is stored in `run`."""
        if (result := cls.read(run)) is None:
            raise UsageError(f"the ladder in {run} is unfinished; run it again")
        check_holds_no_episodes(folder)
        result.write_page(run, folder)
        return result

    def write_page(self, run: Path, folder: Path) -> None:
        """It has the episodes of both halves, so that twins can be shown side by side."""
        episodes = Episodes()
        halves = [half for half in (SEEN_HALF, UNSEEN_HALF) if (run / half / EPISODES).is_file()]
        for half in halves:
            episodes.add(StoredRun.at(run / half).records(), half)
        self._rows, self._linked = episodes.rows, halves * (folder.resolve() == run.resolve())
        page = render_page(
            title=f"The ladder for {self.model}",
            notes=[*self.notes, *left_out_in_words(self.left_out)],
            sections=self.sections(),
            # A harness's name means something else in each half.
            space=None,
            episodes=episodes,
            scripted=self.scripted,
        )
        write_atomically(folder / PAGE, page)

    def sections(self) -> list[Section]:
        causes = [
            Finding(c["headline"], c["text"], "cause", self._listing(cause=c["cause"]), c["fix"])
            for c in self.causes
        ]
        changes = {rung.name: rung.from_base for rung in self.rungs[1:] if rung.from_base}
        title = "The change from the base harness, on the tasks that both played"
        plots = [IntervalPlot(title, changes, addresses=self._addresses())] if changes else []
        reports = [
            Finding(
                "",
                f"The folder {half} has {has}.",
                address=f"{half}/{PAGE}",
                button="Open its report",
            )
            for half, has in zip(self._linked, _HALF_HAS, strict=False)
        ]
        return [Section("The ladder", _KEY, [*causes, *self.brief()[0].items, *plots, *reports])]

    def brief(self) -> list[Section]:
        rows: list[list[Cell]] = []
        for rung in self.rungs:
            score, address = rung.score, self._addresses().get(rung.name, "")
            figure = score and Figure(points(score.estimate), address)
            ends = score and Figure(bounds(score.to_dict()))
            rows.append([rung.name, figure, ends, rung.tasks, rung.episodes, rung.unscored])
        columns = ["Played under", "Score", "95% interval", "Tasks", "Episodes", "Unscored"]
        scores = (rung.score for rung in self.rungs if rung.score)
        scale = Scale.of(end for s in scores for end in (s.estimate, s.low, s.high))
        table = Table(f"Scores, {units(scale)}", columns, rows)
        return [Section("The ladder", items=[self._finding(), table, *self._names()])]

    def in_words(self) -> str:
        if (drop := self.drop or self.memorised) is None:
            return "Too few episodes were scored on both rungs to measure a drop."
        if drop["held_out"] == drop["unseen"] == 0:
            return "The score is zero on both rungs, which says nothing about memorising."
        said = (
            f"From {HELD_OUT} to {UNSEEN} the score goes from {points(drop['held_out'])} to "
            f"{points(drop['unseen'])}, a drop of {points(drop['estimate'])} points"
            f"{interval(drop)}."
        )
        if drop["low"] == drop["high"]:
            said += " There is no interval, so play more tasks."
        elif drop["low"] <= 0 < drop["estimate"]:
            said += " On so few tasks, that may be noise."
        if self.drop is None or drop["estimate"] <= 0:
            return said
        if (lost := self._lost_to_memory()) is None:
            return f"{said} No loss came with a name from training, so it shows no memorising."
        kinds = dict.fromkeys(f"{each.kind}s'" for each in self.remembered) or ["tools'"]
        names = ", ".join(each.name for each in self.remembered[:_NAMES_SAID])
        return (
            f"{said} The model has memorised {' and '.join(kinds)} names: it lost "
            f"{points(lost['estimate'])} points in episodes where it used one from training that "
            f"was not shown{names and f', such as {names}'}."
        )

    def _lost_to_memory(self) -> dict[str, Any] | None:
        is_lost = all(each and each["estimate"] > 0 for each in (self.drop, self.memorised))
        return self.memorised if is_lost else None

    def _finding(self) -> Finding:
        lost = self._lost_to_memory()
        address = self._twins(lambda row: bool(row.remembered)) if lost else ""
        address = address or self._twins(lambda row: True)
        if lost and (lost["low"] or 0) > 0:
            headline = f"Loses {points(lost['estimate'])} points to names that it has memorised"
            return Finding(headline, self.in_words(), "loss", address)
        return Finding("On unseen harnesses", self.in_words(), address=address)

    def _names(self) -> list[Table]:
        def row(each: Remembered) -> list[Cell]:
            address = self._twins(lambda row: each.name in row.remembered)
            return [each.name, each.kind, Figure(f"{each.episodes:,}", address)]

        rows = list(map(row, self.remembered[:_NAMES_LISTED]))
        title = "The commonest names from training that it used where they were not shown"
        columns = ["Name", "Kind", "Unseen episodes"]
        return [Table(title, columns, rows)] if rows and self._lost_to_memory() else []

    def _listing(self, **filters: str) -> str:
        return episodes_address(**filters) if self._rows else ""

    def _addresses(self) -> dict[str, str]:
        views = (
            self._listing(run=SEEN_HALF, under=self.base),
            self._listing(run=SEEN_HALF),
            self._listing(run=UNSEEN_HALF, against_run=SEEN_HALF, first="loss"),
        )
        return dict(zip((rung.name for rung in self.rungs), views, strict=False))

    def _twins(self, fits: Callable[[Row], bool]) -> str:
        """Of the unseen episodes that fit and lost, the worst, beside its held-out twin."""
        place = attrgetter("task", "harness", "seed", "is_reference")
        scored = [row for row in self._rows if row.score is not None]
        seen = {place(row): row for row in scored if row.run == SEEN_HALF}
        losses = [
            ((twin.score or 0) - (row.score or 0), row, twin)
            for row in scored
            if row.run == UNSEEN_HALF and fits(row) and (twin := seen.get(place(row)))
        ]
        worst = max(losses, key=itemgetter(0), default=None)
        return transcripts_address(*worst[1:]) if worst and worst[0] > 0 else ""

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


def _causes(held_out: list[Row], unseen: list[Row]) -> list[dict[str, Any]]:
    """Bad calls under unseen draws are what the ladder measures, but a cut there is not."""
    seen, new = (
        common_causes(row.cause for row in rows if row.score is not None)
        for rows in (held_out, unseen)
    )
    unnamed = set(NOT_THE_MODELS) - {each["cause"] for each in seen}
    return [each for each in new if each["cause"] in unnamed] + seen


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


def _memorised(held_out: list[Row], unseen: list[Row], scale: Scale) -> dict[str, Any]:
    """The drop that is left if episodes with no remembered name score as their twins did."""
    twins = means_by(((r.task, r.harness), r.score) for r in held_out if r.score is not None)
    rows = [
        row
        if row.score is None or row.remembered
        else replace(row, score=twins.get((row.task, row.harness)))
        for row in unseen
    ]
    found = _drop(held_out, rows, scale) or {}
    return {key: found[key] for key in ("estimate", "low", "high", "p")}
