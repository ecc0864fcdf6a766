"""The one rule for whose failure it is.

An episode is unscored only when the cause does not depend on what the policy did. Such a cause is
an outage. Whatever else goes wrong once the policy has acted is a tool's error or a score of 0, or
a policy could learn to crash where it would otherwise be wrong.
"""

import errno
import logging
import math
import re
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal, TypeVar
from warnings import warn

from harness_gym.envs.core.family import Score
from harness_gym.envs.sandbox.errors import SandboxError
from harness_space import ToolCall, ToolResult, UsageError
from harness_space.text import clip, encodable

_log = logging.getLogger(__name__)

T = TypeVar("T")
Kinds = tuple[type[Exception], ...]
Model = Callable[[dict[str, Any]], object]
Origin = Literal["policy", "world", "sandbox", "checker", "harness_gym"]
ORIGINS = {
    "policy": "the policy or its server",
    "world": "the task's world",
    "sandbox": "the sandbox",
    "checker": "the task's checker",
    "harness_gym": "harness-gym",
}
PROBE = "Reply with OK."
RETRY_SECONDS = (0.5, 1.5, 4.0)
OUTAGE_STATUSES = (401, 402, 429, 502, 503, 529)
"""Not 500 or 504, which an odd or a slow request can cause."""

_TRACEBACK_CHARS = 8_000
_DETAIL_CHARS = 2_000
_FEWEST_CHARS = 1_000
_OUR_ERRNOS = (
    errno.ENETDOWN,
    errno.ENETUNREACH,
    errno.EHOSTUNREACH,
    errno.ENOSPC,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
)
# Most HTTP clients' connection errors do not derive from Python's own.
_CONNECTION_ERROR = re.compile(r"Connect(ion|or)?(Error|Timeout)$|^NetworkError$")
_NAMES_A_SERVER = re.compile(
    r"(?:^|_)(?:ur[il]|link|host|hostname|port|ip|domain|site|website|server|endpoint|password"
    r"|token|api_?key)s?(?:_|$)",
    re.IGNORECASE,
)
_names_a_server = lru_cache(maxsize=1024)(_NAMES_A_SERVER.search)


class Outage(RuntimeError):
    """Raise it only where the cause cannot depend on the policy. The episode is left unscored."""


class ContextOverflow(Exception):
    """A policy raises this when the prompt does not fit its model. The episode is then scored.

    If it was the first prompt, the model has had no chance, and the loop raises `UsageError`.
    `is_inferred` says that the server only refused the prompt, and then took a shorter one.
    """

    is_inferred = False


@dataclass(frozen=True)
class Failure:
    origin: Origin
    message: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException, origin: Origin) -> "Failure":
        """`origin` is what was running. The sandbox's own errors are the sandbox's anywhere."""
        prefix = "the policy failed: " if origin == "policy" else ""
        message = encodable(f"{prefix}{type(error).__name__}: {error}")
        lines = clip(encodable("".join(traceback.format_exception(error))), _TRACEBACK_CHARS)
        return cls("sandbox" if isinstance(error, SandboxError) else origin, message, lines)


def is_outage(error: BaseException, unscored_on: Kinds = ()) -> bool:
    return isinstance(error, (Outage, SandboxError, *unscored_on)) or _is_connection_error(error)


def retried(work: Callable[[], T], unscored_on: Kinds = (), connection_errors: bool = True) -> T:
    """Runs it again after an error that may pass. The last try's error is raised."""
    for seconds in RETRY_SECONDS:
        try:
            return work()
        except (Outage, SandboxError, UsageError):
            raise
        except unscored_on:
            pass
        except Exception as error:
            if not (connection_errors and _is_connection_error(error)):
                raise
        time.sleep(seconds)
    return work()


def result_or_error(
    run: Callable[[ToolCall], ToolResult], call: ToolCall, unscored_on: Kinds = ()
) -> ToolResult:
    """Raises only for an outage or a user's mistake."""
    try:
        return retried(partial(run, call), unscored_on, not _chooses_server(call))
    except (Exception, SystemExit) as error:
        if isinstance(error, (Outage, SandboxError, UsageError, *unscored_on)):
            raise
        if _is_connection_error(error) and not _chooses_server(call):
            raise
        _log.info("%s raised an error, which the policy is shown", call.tool, exc_info=True)
        return ToolResult(f"Error: {type(error).__name__}: {error}".removesuffix(": "), 1)


def score_or_zero(grade: Callable[[], Score], unscored_on: Kinds = ()) -> Score:
    """Raises only for an outage or a user's mistake."""
    try:
        score = retried(grade, unscored_on)
        if not isinstance(score, Score):
            raise TypeError(f"score must give a Score, not {score!r:.80}")
        if not math.isfinite(score.value + (score.reward or 0)):
            raise ValueError(f"score gave {score}, which is not a finite number")
        return score
    except (Exception, SystemExit) as error:
        if isinstance(error, UsageError) or is_outage(error, unscored_on):
            raise
        return zero_for(error, "checker")


def zero_for(error: BaseException, origin: Origin) -> Score:
    """Also warns, in words that repeat, so that Python shows each kind of error once."""
    failure, where = Failure.of(error, origin), ORIGINS[origin]
    warn(
        f"{where} raised {type(error).__name__} on what a policy did, so that episode scores 0. "
        "Its record has the traceback.",
        stacklevel=1,
    )
    detail = f"{where} failed: {clip(failure.message, _DETAIL_CHARS)}"
    return Score(0.0, detail, traceback=failure.traceback)


def is_model_down(model: Model, error: Exception) -> bool:
    """After `error`, a plain question tells an outage from a request that the model cannot take."""
    if isinstance(error, ContextOverflow):
        return False
    if is_outage(error):
        return True
    try:
        model({"messages": [{"role": "user", "content": PROBE}], "tools": []})
    except Exception:
        return True
    return False


def fitted_to_judge(judge: Model, ask: Callable[[str], T], work: str) -> T:
    """`ask` shows a policy's work to `judge`. While that is refused, it gets half as much."""
    chars = len(work)
    while True:
        try:
            return retried(partial(ask, clip(work, chars)))
        except UsageError:
            raise
        except Exception as error:
            is_shortest = chars <= _FEWEST_CHARS
            # If so little work overflows, it is the question itself that does not fit.
            if is_model_down(judge, error) or (is_shortest and isinstance(error, ContextOverflow)):
                raise Outage(f"the judge failed: {type(error).__name__}: {error}") from error
            if is_shortest:
                raise
        chars //= 2


def _is_connection_error(error: BaseException) -> bool:
    """Or the machine's own trouble. Not if code from a policy, under `exec`, was running."""
    causes = list(_causes(error))
    return any(map(_is_unreachable, causes)) and not any(map(_passed_through_exec, causes))


def _is_unreachable(error: Any) -> bool:
    # A pipe breaks when a program ends early, and that may be the policy's.
    if isinstance(error, BrokenPipeError):
        return False
    if isinstance(error, OSError) and error.errno in _OUR_ERRNOS:
        return True
    holders = (error, getattr(error, "response", None))
    statuses = (getattr(each, name, 0) for each in holders for name in ("status", "status_code"))
    return (
        isinstance(error, socket.gaierror)
        or any(_CONNECTION_ERROR.search(kind.__name__) for kind in type(error).__mro__)
        or any(isinstance(status, int) and status in OUTAGE_STATUSES for status in statuses)
    )


def _causes(error: BaseException) -> Iterator[BaseException]:
    pending: list[BaseException | None] = [error]
    seen = set()
    while pending:
        if (each := pending.pop()) is not None and id(each) not in seen:
            seen.add(id(each))
            yield each
            pending.append(each.__cause__ or each.__context__)
            pending += each.exceptions if isinstance(each, BaseExceptionGroup) else ()


def _passed_through_exec(error: BaseException) -> bool:
    """A program given by `python -c` has no file either, but its functions have their module."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module = sys.modules.get(frame.f_globals.get("__name__", ""))
        is_module_s = module is not None and vars(module) is frame.f_globals
        code = frame.f_code
        if code.co_filename.startswith("<") and (code.co_name == "<module>" or not is_module_s):
            return True
    return False


def _chooses_server(call: ToolCall) -> bool:
    """A policy that names the address or the password can make any connection fail."""
    for name, value in call.arguments.items():
        if _names_a_server(name) or "://" in str(value):
            return True
    return False


def raised_inside(error: BaseException, owner: object) -> bool:
    """Whether the error came up through a method of `owner`."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_locals.get("self") is owner for frame, _ in frames)
