"""The flags for a model that works beside the policy: a judge or a consolidator."""

from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import typer

from harness_gym.cli import models

if TYPE_CHECKING:
    from harness_gym.rollouts import Policy

_SERVER = "Its server. Default: --base-url, where there is one."
_KEY = "The variable that holds its key. Default: none, unless it shares the policy's server."


@dataclass(frozen=True)
class SecondModel:
    """A subclass has three fields: the model, its server and its key's variable."""

    role: ClassVar[str]
    model_flag: ClassVar[str]

    @property
    def is_given(self) -> bool:
        return astuple(self)[0] is not None

    def build(self, policy: models.ModelFlags | None = None) -> "Policy | None":
        """Its server is `policy`'s by default. Its errors name its own flags."""
        from harness_gym.policies.connections import is_same_server
        from harness_space import UsageError

        model, url, key_env = astuple(self)
        if model is None:
            if url or key_env:
                raise UsageError(
                    f"--{self.role}-base-url and --{self.role}-api-key-env need {self.model_flag}"
                )
            return None
        policy = policy or models.ModelFlags(model)
        url = url or policy.base_url
        try:
            # The policy's key goes to no server but its own.
            is_shared = is_same_server(url, policy.base_url)
            shared_key_env = (policy.api_key_env or "OPENAI_API_KEY") if is_shared else ""
            return models.ModelFlags(model, url, key_env).policy(False, shared_key_env)
        except UsageError as error:
            advice = str(error).replace("--base-url", f"--{self.role}-base-url")
            advice = advice.replace("--api-key-env", f"--{self.role}-api-key-env")
            raise UsageError(f"the {self.role}: {advice}") from None


@dataclass(frozen=True)
class JudgeFlags(SecondModel):
    role, model_flag = "judge", "--judge-model"

    judge_model: Annotated[str | None, typer.Option(help="A model that grades six behaviours.")] = (
        None
    )
    judge_base_url: Annotated[str | None, typer.Option(help=_SERVER)] = None
    judge_api_key_env: Annotated[str | None, typer.Option(help=_KEY)] = None


@dataclass(frozen=True)
class TaskJudgeFlags(SecondModel):
    role, model_flag = "task-judge", "--task-judge-model"

    task_judge_model: Annotated[
        str | None, typer.Option(help="Scores PinchBench's and JobBench's rubrics.")
    ] = None
    task_judge_base_url: Annotated[str | None, typer.Option(help=_SERVER)] = None
    task_judge_api_key_env: Annotated[str | None, typer.Option(help=_KEY)] = None


@dataclass(frozen=True)
class ConsolidatorFlags(SecondModel):
    role, model_flag = "consolidator", "--consolidator"

    consolidator: Annotated[
        str | None, typer.Option(help="The model that edits the bank. Default: only rules learn.")
    ] = None
    consolidator_base_url: Annotated[str | None, typer.Option(help=_SERVER)] = None
    consolidator_api_key_env: Annotated[str | None, typer.Option(help=_KEY)] = None
