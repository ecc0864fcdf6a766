"""Reads a YAML file as plain data, remembering the line of every key."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from harness_space.draws import Place as Place
from harness_space.errors import UsageError
from harness_space.text import encodable

MAX_BYTES = 2**20
MAX_DEPTH = 40
MAX_VALUES = 100_000
MAX_CHARS = 16 * 2**20

_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
_MERGE = "tag:yaml.org,2002:merge"
_SCALARS = {f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float")}
_TEXTS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "timestamp", "value")}


@dataclass
class YamlFile:
    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def mistake(self, place: Place, cause: str) -> UsageError:
        """Names the line of `place`, or of the nearest key around it that the file has."""
        around = (place[:size] for size in range(len(place), 0, -1))
        line = next((f", line {self.lines[each]}" for each in around if each in self.lines), "")
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
        return UsageError(
            f"{self.path}{line}: {key.removeprefix('.') + ': ' if key else ''}{cause}"
        )


def read_yaml(path: Path) -> YamlFile:
    file = YamlFile(path)
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise file.mistake((), f"cannot be read ({error.strerror})") from None
    if len(content) > MAX_BYTES:
        raise file.mistake((), f"the file may hold at most {MAX_BYTES} bytes")
    try:
        loader = _Loader(content)
        root = loader.get_single_node()
        file.data = None if root is None else _Converter(file, loader).plain(root, ())
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise UsageError(f"{path}{line}: not valid YAML: {cause}{_unseen(content)}") from None
    except yaml.reader.ReaderError as error:
        cause = f"not UTF-8 text: {error.reason} at position {error.position}; save it as UTF-8"
        raise file.mistake((), cause) from None
    except RecursionError:
        raise file.mistake((), f"it is nested more than {MAX_DEPTH} deep") from None
    except (ValueError, OverflowError) as error:
        raise file.mistake((), f"not valid YAML: {error}") from None
    return file


def _unseen(content: bytes) -> str:
    """Points out the likeliest cause that an editor does not show."""
    for number, line in enumerate(content.split(b"\n"), 1):
        if line.lstrip(b" ").startswith(b"\t"):
            return f". Line {number} is indented with a tab; use spaces"
        if line.lstrip(b" ").startswith(_NO_BREAK_SPACE) or b":" + _NO_BREAK_SPACE in line:
            return f". Line {number} has a no-break space; use a plain one"
    return ""


class _Loader(yaml.SafeLoader):
    def fetch_flow_collection_start(self, token: Any) -> None:
        # The scanner's time is quadratic in open brackets, so it must be the one to stop.
        if self.flow_level > MAX_DEPTH:
            raise RecursionError
        super().fetch_flow_collection_start(token)


class _Converter:
    """Unlike `safe_load`, it refuses repeated keys, keeps keys as text and bounds aliases."""

    def __init__(self, file: YamlFile, loader: yaml.SafeLoader) -> None:
        self._file, self._loader = file, loader
        self._values = self._chars = 0

    def plain(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        self._chars += len(node.value)
        if self._values > MAX_VALUES or self._chars > MAX_CHARS:
            raise self._file.mistake((), "it is too large once its aliases are written out")
        if len(place) > MAX_DEPTH:
            raise self._file.mistake(place[:3], f"it is nested more than {MAX_DEPTH} deep")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._file.lines[*place, index] = item.start_mark.line + 1
            return [self.plain(item, (*place, index)) for index, item in enumerate(node.value)]
        if node.tag in _TEXTS:
            return encodable(node.value)
        if node.tag in _SCALARS:
            try:
                value = self._loader.construct_object(node)
                if value is not None and not abs(value) < 1e18:
                    raise ValueError("not a finite number of ordinary size")
                return value
            except (ValueError, LookupError):
                raise self._file.mistake(place, "this value cannot be read; quote it") from None
        raise self._file.mistake(place, f"the tag {node.tag} is not allowed; quote the text")

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self._file.mistake(place, "<< takes mappings only")
                    inherited = {**self.plain(source, place), **inherited}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._file.mistake(place, "put text that begins with {{ in quotes")
            if key.tag != _MERGE:
                name = encodable(key.value)
                self._file.lines[*place, name] = key.start_mark.line + 1
                if name in own:
                    raise self._file.mistake((*place, name), "this key is given twice")
                own[name] = self.plain(value, (*place, name))
        return {**inherited, **own}
