"""The flags that choose the policy, and a model that works beside it."""

import os
from dataclasses import astuple, dataclass
from typing import Annotated, ClassVar

import typer
from pydantic import Field

from harness_gym.cli.options import json_object
from harness_gym.envs.agents.world import MODEL_KEY_VARIABLES
from harness_gym.policies import OpenAIPolicy, TransformersPolicy
from harness_gym.policies.connections import is_same_server
from harness_gym.rollouts import Policy
from harness_gym.runs import Options
from harness_space import UsageError

_SERVER = "Its server. Default: --base-url, where there is one."
_KEY = "The variable that holds its key. Default: none, unless it shares the policy's server."


class ModelFlags(Options):
    model: str
    """The server's name for it; with --local, a name or folder."""
    base_url: str | None = None
    """An OpenAI-compatible server. Default: $OPENAI_BASE_URL."""
    api_key_env: str | None = None
    """The variable that holds the key. Default: OPENAI_API_KEY."""
    local: bool = False
    """Run --model here, with transformers."""
    chat_template: str | None = None
    """With --local: chatml, or a Jinja file."""
    call_format: str | None = None
    """With --local: a name, or a JSON file. Default: the template's own."""
    temperature: float | None = Field(default=None, ge=0)
    """Default: the server's, or 1."""
    top_p: float | None = Field(default=None, ge=0, le=1)
    """Nucleus sampling."""
    max_tokens: int | None = Field(default=None, ge=1)
    """The longest reply."""
    extra_body: str | None = None
    """A JSON object to add to every request."""
    timeout: float = 600.0
    """Seconds to wait for a reply."""
    retries: int = Field(default=6, ge=0)
    """Resends of a failed request."""

    def policy(
        self, tools: bool = True, default_key_env: str = "OPENAI_API_KEY"
    ) -> OpenAIPolicy | TransformersPolicy:
        """It has passed its check. `tools=False` is for one that gets plain prompts only."""
        policy: OpenAIPolicy | TransformersPolicy
        if self.local:
            if self.base_url or self.extra_body or self.api_key_env:
                raise UsageError("--local takes no --base-url, --api-key-env or --extra-body")
            policy = TransformersPolicy(
                self.model,
                max_new_tokens=self.max_tokens or 1024,
                temperature=1.0 if self.temperature is None else self.temperature,
                top_p=1.0 if self.top_p is None else self.top_p,
                chat_template=self.chat_template,
                call_format=self.call_format,
            )
        else:
            if self.chat_template or self.call_format:
                flag = "--chat-template" if self.chat_template else "--call-format"
                raise UsageError(f"{flag} goes with --local; a server has a flag of its own")
            if self.api_key_env and not os.environ.get(self.api_key_env):
                # The name is not repeated, in case it is the key itself.
                raise UsageError("the variable that --api-key-env names is not set")
            MODEL_KEY_VARIABLES.add(self.api_key_env or default_key_env)
            policy = OpenAIPolicy(
                self.model,
                self.base_url,
                os.environ.get(self.api_key_env or default_key_env, ""),
                temperature=self.temperature,
                top_p=self.top_p,
                max_tokens=self.max_tokens,
                extra_body=json_object("--extra-body", self.extra_body),
                timeout=self.timeout,
                retries=self.retries,
            )
        policy.check(tools)
        return policy


@dataclass(frozen=True)
class SecondModel:
    """A subclass has three fields: the model, its server and its key's variable."""

    role: ClassVar[str]
    model_flag: ClassVar[str]

    @property
    def is_given(self) -> bool:
        return astuple(self)[0] is not None

    def build(self, policy: ModelFlags | None = None) -> Policy | None:
        """Its server is `policy`'s by default. Its errors name its own flags."""
        model, url, key_env = astuple(self)
        if model is None:
            if url or key_env:
                raise UsageError(
                    f"--{self.role}-base-url and --{self.role}-api-key-env need {self.model_flag}"
                )
            return None
        policy = policy or ModelFlags(model=model)
        url = url or policy.base_url
        try:
            # The policy's key goes to no server but its own.
            is_shared = is_same_server(url, policy.base_url)
            shared_key_env = (policy.api_key_env or "OPENAI_API_KEY") if is_shared else ""
            own = ModelFlags(model=model, base_url=url, api_key_env=key_env)
            return own.policy(False, shared_key_env)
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
