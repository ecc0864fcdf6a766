"""Gathers episodes and sections, and writes them out."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from math import isfinite
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

from harness_gym import __version__
from harness_gym.report.draws import draw_effects, draw_sections
from harness_gym.report.episodes import Episodes
from harness_gym.report.html import render_page
from harness_gym.report.phrases import left_out_in_words
from harness_gym.report.sections import Section
from harness_gym.report.spreadsheet import episodes_csv
from harness_gym.report.summary import Summary, summarize
from harness_gym.rollouts import EpisodeRecord
from harness_gym.stats import Scale
from harness_gym.storage import formats
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import read_stamped, validated, write_json
from harness_space import Space, load_space

PAGE = "report.html"
SECTIONS = "sections.json"


class Report:
    """Findings, plots and transcripts for some episodes. `summary` holds its figures.

    Args:
        records: The episodes, which are read once. There may be none.
        title: The page's heading.
        model: The policy's name.
        scripted: Whether to say that the policy is a script and no model.
        notes: Sentences to put under the title.
        space: The space of the records' harnesses. If any is not in it, there are no effects.
        sections: Plots and tables of your own, which go after any effects.
        left_out: How many tasks the env left out by default.
    """

    def __init__(
        self,
        records: Iterable[EpisodeRecord] = (),
        *,
        title: str | None = None,
        model: str = "",
        scripted: bool = False,
        notes: Iterable[str] = (),
        space: str | Space = "paper",
        sections: Iterable[Section] = (),
        left_out: int = 0,
    ) -> None:
        self.title = title or (f"Evaluation of {model}" if model else "Evaluation")
        self.notes = [notes] if isinstance(notes, str) else list(notes)
        self.sections, self.has_stored_sections = list(sections), False
        self._space = load_space(space)
        self._episodes = Episodes()
        self._rows = self._episodes.add(records)
        self.summary: Summary = {
            **formats.SUMMARY.stamped({}),
            "harness_gym": __version__,
            "model": model,
            "scripted": scripted,
            "envs": sorted(self._episodes.envs - {""}),
            "sources": sorted({row.source for row in self._rows} - {""}),
            "left_out": left_out,
            **summarize(self._rows, self._space),
        }
        if draws := draw_effects(self._rows, self._space):
            self.summary["draws"] = draws

    @property
    def played(self) -> int:
        """How many records it was given."""
        return len(self._rows)

    @property
    def scale(self) -> Scale:
        return Scale.of(row.score for row in self._rows)

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Writes `report.html`, and with episodes `summary.json` and `episodes.csv` too.

        With both episodes and sections it adds `sections.json`, for `harness-gym report`.
        """
        page = self.rewrite(Path(folder))
        # Stored ones keep the count of episodes that they date from.
        if self._rows and not self.has_stored_sections:
            Additions(
                title=self.title,
                model=self.summary["model"],
                scripted=self.summary["scripted"],
                notes=self.notes,
                space=self._space.name,
                episodes=self.played,
                sections=self.sections,
            ).write(Path(folder))
        return page

    def rewrite(self, folder: Path) -> Path:
        """Like `write`, but leaves `sections.json` as its author wrote it."""
        if self._rows:
            write_json(folder / "summary.json", self.summary)
            # Without the byte-order mark, Excel misreads everything but ASCII.
            write_atomically(
                folder / "episodes.csv", "\ufeff" + episodes_csv(self._rows, self._space)
            )
        return self.write_html(folder / PAGE)

    def write_html(self, path: str | os.PathLike[str]) -> Path:
        page = render_page(
            title=self.title,
            notes=[*self.notes, *left_out_in_words(self.summary["left_out"])],
            sections=[*self.sections, *draw_sections(self.summary)],
            summary=self.summary,
            space=self._space,
            episodes=self._episodes,
            scripted=self.summary["scripted"],
        )
        return write_atomically(Path(path), page)


@dataclass(frozen=True)
class Additions:
    """What a caller added to a report, which is stored since the episodes cannot give it back.

    `episodes` is how many the report had when the sections were written.
    """

    # A table's columns may have been given as numbers.
    __pydantic_config__: ClassVar[dict[str, Any]] = {"coerce_numbers_to_str": True}

    title: str
    model: str
    scripted: bool
    notes: list[str]
    space: str
    episodes: int
    sections: list[Section]

    def write(self, folder: Path) -> None:
        if self.sections:
            write_json(folder / SECTIONS, formats.SECTIONS.stamped(_plain(self)))
        elif _is_ours(folder / SECTIONS):
            (folder / SECTIONS).unlink()

    @classmethod
    def read(cls, folder: Path) -> "Additions | None":
        data = read_stamped(folder / SECTIONS, formats.SECTIONS)
        return None if data is None else validated(data, cls, folder / SECTIONS)


def _is_ours(path: Path) -> bool:
    return path.is_file() and formats.SECTIONS.name.encode() in path.read_bytes()


def _plain(value: Any) -> Any:
    """As JSON data. NaN becomes text, which reads back as a number wherever one must be."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and isfinite(value):
        return float(value)
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, Iterable) else str(value)
