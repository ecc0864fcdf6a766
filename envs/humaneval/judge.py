"""Tests a solution. It runs in the sandbox as a program, and needs only the standard library.

The solution lives in a child process, which is given arguments and returns plain data. So it cannot
read the tests, patch them, outwit `==`, or pass by ending the process early.
"""

import contextlib
import ctypes
import io
import json
import numbers
import os
import pickle
import random
import resource
import sys
from typing import IO, Any

_PR_SET_DUMPABLE = 4
_LONGEST_REPLY = 2**26
_SCALARS: dict[type, type] = {str: str, bytes: bytes, int: int, numbers.Real: float}


class _Failure(Exception):
    pass


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise _Failure("the result is not plain data")


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    for container in (list, tuple, set, frozenset):
        if isinstance(value, container):
            return container(map(_plain, value))
    if type(value).__module__ == "numpy":
        return _plain(value.tolist())
    for kind, make in _SCALARS.items():
        if isinstance(value, kind):
            return make(value)
    raise TypeError(f"the result is a {type(value).__name__}, which is not plain data")


def _describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, _Failure) else f"{type(error).__name__}: {error}"
    return text.removesuffix(": ")[:300] or "failed"


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    sources, entry_point, seconds = pickle.load(requests)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    module = sys.modules["solution"] = type(sys)("solution")

    def load() -> None:
        for source in sources:
            exec(compile(source, "solution", "exec"), vars(module))

    function, arguments = load, ()
    keywords: dict[str, Any] = {}
    while True:
        try:
            reply = pickle.dumps(("", _plain(function(*arguments, **keywords))))
        except BaseException as error:
            reply = pickle.dumps((_describe(error), None))
        replies.write(len(reply).to_bytes(8, "big") + reply)
        replies.flush()
        arguments, keywords = pickle.load(requests)
        function = getattr(module, entry_point)


class _Solution:
    def __init__(self) -> None:
        (request_out, request_in), (reply_out, reply_in) = os.pipe(), os.pipe()
        if os.fork() == 0:
            try:
                os.close(request_in)
                os.close(reply_out)
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                _serve(os.fdopen(request_out, "rb"), os.fdopen(reply_in, "wb"))
            finally:
                os._exit(0)
        os.close(request_out)
        os.close(reply_in)
        self._requests, self._replies = os.fdopen(request_in, "wb"), os.fdopen(reply_out, "rb")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.ask((arguments, keywords))

    def ask(self, request: object) -> Any:
        with contextlib.suppress(BrokenPipeError):
            self._requests.write(pickle.dumps(request))
            self._requests.flush()
        size = int.from_bytes(self._replies.read(8), "big")
        if not 0 < size <= _LONGEST_REPLY:
            raise _Failure("the solution ran out of time or ended its process")
        problem, value = _DataOnly(io.BytesIO(self._replies.read(size))).load()
        if problem:
            raise _Failure(problem)
        return value


def _run_test(job: dict[str, Any], test: str, solution: _Solution) -> str:
    random.seed(0)
    names: dict[str, Any] = {}
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(job["prompt"], names)
            names[job["entry_point"]] = solution
            exec(test, names)
    except ImportError as error:
        # The solution's own errors arrive as `_Failure`, so this one is the test's.
        print(job["excuse"], _describe(error), flush=True)
        os._exit(0)
    except BaseException as error:
        return _describe(error)
    return ""


def main(path: str) -> None:
    # Keeps the child out of this process's memory and files.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    # The child is forked before the job is read, and runs nothing until the job is deleted.
    solution = _Solution()
    with open(path, encoding="utf-8") as file:
        job = json.load(file)
    os.unlink(path)
    with contextlib.redirect_stdout(io.StringIO()):
        exec(job["prompt"], {})
    print(job["ready"], flush=True)
    try:
        solution.ask((job["sources"], job["entry_point"], job["seconds"]))
    except Exception as error:
        report = {"load": _describe(error), "tests": []}
    else:
        report = {"load": "", "tests": [_run_test(job, test, solution) for test in job["tests"]]}
    passed = not report["load"] and not any(report["tests"])
    print(json.dumps({**report, "proof": job["proof"] if passed else ""}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
