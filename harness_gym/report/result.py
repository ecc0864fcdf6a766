"""What a study found: one model, which is stored as JSON and shown through its sections."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from harness_gym.report.phrases import left_out_in_words
from harness_gym.report.report import PAGE, Report
from harness_gym.report.sections import Finding, Section
from harness_gym.report.text import as_markdown, as_text
from harness_gym.storage.formats import Format
from harness_gym.storage.json_files import read_stamped, validated, write_json
from harness_space import UsageError


@dataclass(frozen=True)
class GateFigures:
    """What a gate holds a run to. `worst_drop` is a loss of score, with its place: "under T2".

    `incomplete` says why the run does not stand for all that was asked.
    """

    score: float | None
    worst_drop: tuple[float, str] | None
    unscored_share: float
    incomplete: str = ""


class Result(BaseModel):
    """A subclass adds its figures as fields, and writes `sections`. The run fills in these fields.

    The format `harness-gym/NAME` is stored as `NAME.json`, and by default NAME is the study's kind.
    """

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    format: str = ""
    version: int = 1
    model: str = ""
    scripted: bool = False
    notes: list[str] = []
    causes: list[dict[str, Any]] = []
    left_out: int = 0
    stopped_at_cap: bool = False
    mixed: list[str] = []

    @abstractmethod
    def sections(self) -> list[Section]:
        """The result in words, tables and plots."""

    def brief(self) -> list[Section]:
        """The sections for a terminal and for Markdown, which both leave out plots."""
        return self.sections()

    @property
    def has_failed(self) -> bool:
        """Whether the command exits with 1, since there is nothing to go by."""
        return False

    def gate_figures(self) -> GateFigures:
        raise UsageError("a gate needs an evaluation, a ladder or an ablation")

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=None if self.mixed else {"mixed"})

    def text(self, folder: Path | None = None) -> str:
        """For a terminal. `folder` is where the page is."""
        page = [Section("", f"Report: {folder / PAGE}")] if folder else []
        return as_text([self._preface(), *self.brief(), *page])

    def markdown(self) -> str:
        return as_markdown([self._preface(), *self.brief()])

    def own_report(self) -> Report | None:
        """For a result that is a report's summary, and is stored with that."""
        return None

    def page(self, title: str | None) -> Report:
        """For a result with no episodes of its own."""
        return Report(
            title=title,
            model=self.model,
            scripted=self.scripted,
            notes=self.notes,
            sections=self.sections(),
            left_out=self.left_out,
        )

    def write(self, folder: Path) -> None:
        write_json(_file(folder, self.format), self.to_dict())

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """For a class that names its format. None if the folder has no such result."""
        format = Format(*(cls.model_fields[name].default for name in ("format", "version")))
        data = read_stamped(path := _file(folder, format.name), format)
        return None if data is None else validated(data, cls, path)

    def _preface(self) -> Section:
        causes = [Finding(c["headline"], c["text"], "cause", fix=c["fix"]) for c in self.causes]
        scripted = ["These numbers come from a scripted policy."] * self.scripted
        notes = [*scripted, *self.notes, *left_out_in_words(self.left_out)]
        return Section("", items=[*causes, *(Finding("", note) for note in notes)])


def _file(folder: Path, format: str) -> Path:
    return folder / f"{format.removeprefix('harness-gym/')}.json"
