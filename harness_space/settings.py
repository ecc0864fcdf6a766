"""The schema of a harness: every key that a space's defaults or a realization may set."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, model_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PromptSettings(Section):
    system: str
    task: str = "{{ task }}"
    rules: tuple[str, ...] = ()


class Distractor(Section):
    name: str
    description: str
    arguments: dict[str, dict[str, Any]] = {}
    reply: str


class ToolSettings(Section):
    naming: Literal["canonical", "alias", "opaque"] = "canonical"
    aliases: dict[str, tuple[str, ...]] = {}
    argument_aliases: dict[str, tuple[str, ...]] = {}
    distractors: tuple[Distractor, ...] = ()


class ObservationSettings(Section):
    template: str = "{{ output }}"


class ContextSettings(Section):
    compact_at: PositiveInt | None = None
    keep: NonNegativeInt = 0
    to_file: bool = False
    request: str = ""
    handover: str = ""

    @model_validator(mode="after")
    def _can_compact(self) -> Self:
        if self.compact_at is not None:
            if self.keep >= self.compact_at:
                raise ValueError("keep must be less than compact_at")
            if not (self.request and self.handover):
                raise ValueError("compact_at needs a request and a handover")
        return self


class WorkflowSettings(Section):
    plan: str = ""
    verify: str = ""
    verify_every: PositiveInt | None = None
    reminder: str = ""
    proceed: str = ""

    @model_validator(mode="after")
    def _can_enforce(self) -> Self:
        if bool(self.verify) != (self.verify_every is not None):
            raise ValueError("verify and verify_every go together")
        if (self.plan or self.verify) and not (self.reminder and self.proceed):
            raise ValueError("plan and verify need a reminder and a proceed text")
        return self


class ErrorWording(Section):
    format_error: str
    unknown_tool: str
    bad_arguments: str
    not_run: str


class Settings(Section):
    prompt: PromptSettings
    errors: ErrorWording
    tools: ToolSettings = ToolSettings()
    observation: ObservationSettings = ObservationSettings()
    context: ContextSettings = ContextSettings()
    workflow: WorkflowSettings = WorkflowSettings()
