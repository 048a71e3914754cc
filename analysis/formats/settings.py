"""YAML files checked against a pydantic model, with errors that name the file, the key and the remedy."""

import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from bandrig.analysis.errors import DamagedFile, InputError, suggest

MAX_BYTES = 4 << 20
MAX_VALUES = 500_000
MAX_DEPTH = 40

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN = {"int": r"[-+]?(0|[1-9][0-9_]{0,39})", "float": "[^:]*", "bool": "true|false", "timestamp": "", "value": ""}

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """The base of every model that users write by hand: an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, data: Any) -> Any:
        """Take a choice in any letter case, and a section whose lines are all commented out as absent."""
        if not isinstance(data, dict):
            return data
        meant = dict(data)
        for key in data.keys() & cls.model_fields.keys():
            field = cls.model_fields[key]
            if data[key] is None and (field.default_factory or isinstance(field.default, BaseModel)):
                del meant[key]
            elif isinstance(data[key], bool) and bool not in (field.annotation, *get_args(field.annotation)):
                meant[key] = str(data[key]).lower()  # pydantic would take it for 0 or 1
            elif isinstance(data[key], str):
                meant[key] = _choices_in(field.annotation).get(data[key].casefold(), data[key])
        return meant


def _choices_in(annotation: Any) -> dict[str, Any]:
    if get_origin(annotation) is Literal:
        return {str(choice).casefold(): choice for choice in get_args(annotation)}
    return {word: choice for each in get_args(annotation) for word, choice in _choices_in(each).items()}


class _Loader(_SafeLoader):  # type: ignore[misc]
    """YAML 1.1 reads 016 as 14, 1:30 as 90 and the name `no` as false. Here they stay text, for the model to read."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        pattern = _PLAIN.get(tag.rpartition(":")[2])
        return tag if pattern is None or re.fullmatch(pattern, value, re.I) else self.DEFAULT_SCALAR_TAG


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the {MAX_BYTES >> 20} MB that a settings file may have.")
    # Text copied from a web page has no-break spaces in its indents and after its colons.
    content = re.sub(rb"(^|[:,-])(?: |\xc2\xa0)+", lambda run: run[0].replace(b"\xc2\xa0", b" "), content, flags=re.M)
    try:
        _check_size(content, path)
        loader = _Loader(content)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path} holds no settings. It needs lines of the form `key: value`.")
        _check_keys(root, path)
        data: dict[str, Any] = loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        typed = b"".join(content.splitlines()[number : number + 1]).decode(errors="replace")[:60]
        raise InputError(
            f"{path}, line {number + 1}: {typed!r} is not valid YAML here ({error.problem}). Indent with spaces, and "
            "quote text that holds a colon, a # or a bracket."
        ) from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from error
    except InputError:
        raise
    except (ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{path} has a value that does not fit the !!tag before it. Remove the tag.") from error
    return data


def _check_size(content: bytes, path: Path) -> None:
    """Count the values as they would be once aliases are expanded, without expanding them."""
    total = 0
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # an alias to a node that is still open never ends
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = total - start
        if total > MAX_VALUES:
            raise InputError(f"{path} expands to more than {MAX_VALUES:,} values. Remove the aliases that repeat it.")
        if len(open_nodes) > MAX_DEPTH:
            raise InputError(f"{path} is nested more than {MAX_DEPTH} levels deep. Check its brackets.")


def _check_keys(node: yaml.Node, path: Path) -> None:
    """PyYAML would silently keep the last of two equal keys."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item, path)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise InputError(f"{path}, line {key.start_mark.line + 1}: {key.value!r} is given twice. Keep one.")
            seen.add(str(key.value))
            _check_keys(value, path)


def validate(
    model: type[Model], data: object, source: object, at: Sequence[str | int] = (), other_keys: Sequence[str] = ()
) -> Model:
    """Build `model` from `data`, which stands under the keys `at` of the file `source`, beside `other_keys`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem, model, data, at, other_keys) for problem in error.errors()[:8])
        raise InputError("\n".join(f"{source}: {problem}" for problem in problems)) from None


def key_path(keys: Sequence[str | int]) -> str:
    """Keys as users read them, with list items counted from 1: `bands[2].slot`."""
    return "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")


def _explain(
    problem: Any, model: type[BaseModel], data: object, at: Sequence[str | int], other_keys: Sequence[str]
) -> str:
    keys = _keys_in(data, problem["loc"], missing=problem["type"] == "missing")
    where = key_path([*at, *keys]) or "the file"
    if problem["type"] == "missing":
        return f"{where} is missing. Add it."
    if problem["type"] in ("extra_forbidden", "invalid_key"):
        word = str(problem["loc"][-1])
        where = key_path([*at, *keys[:-1], word])
        if word.isdigit():
            return f"{where} is not a known key. Write decimals with a point, not a comma."
        return f"{where} is not a known key. {suggest(word, [*_fields_under(model, keys[:-1]), *other_keys])}"
    if problem["type"] == "value_error":
        return f"{where}: {problem['ctx']['error']}"
    if problem["input"] is None:
        return f"{where} has no value. Give it one, or remove the line."
    if problem["type"].endswith("_parsing") and re.fullmatch(r"-?\d+,\d+", str(problem["input"])):
        return f"{where} is {problem['input']!r}. Write decimals with a point, and no thousands mark."
    wanted = "should be a set of `key: value` pairs" if problem["type"] == "model_type" else problem["msg"]
    return f"{where} is {problem['input']!r:.60}, but {wanted.replace('Input should', 'it should').lower()}."


def _keys_in(data: Any, location: Sequence[str | int], missing: bool) -> list[str | int]:
    """The location without the labels that pydantic adds for the members of a union."""
    keys: list[str | int] = []
    for key in location:
        if (isinstance(data, dict) and key in data) or (isinstance(data, list | tuple) and key in range(len(data))):
            keys.append(key)
            data = data[key]  # type: ignore[index]
    return [*keys, location[-1]] if missing else keys


def _fields_under(model: type[BaseModel], keys: Sequence[str | int]) -> list[str]:
    models = [model]
    for key in keys:
        fields = [each.model_fields[key] for each in models if isinstance(key, str) and key in each.model_fields]
        if fields:
            models = [inner for found in fields for inner in _models_in(found.annotation)]
    return [name for each in models for name in each.model_fields]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def with_checksum(content: Mapping[str, Any]) -> dict[str, Any]:
    """Plain data for a YAML or JSON file, with a `checksum` of it all."""
    return {**content, "checksum": f"crc32 {zlib.crc32(json.dumps(content, sort_keys=True).encode()):08x}"}


def without_checksum(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """What `with_checksum` was given, if it is unchanged. A file without the key is taken as it is."""
    rest = {key: value for key, value in content.items() if key != "checksum"}
    try:
        sound = "checksum" not in content or with_checksum(rest) == content
    except TypeError:
        sound = False
    if not sound:
        raise DamagedFile(
            f"{path} is damaged or was edited: it fails its checksum. Use a backup, or make it again. "
            "If you edited it yourself, delete its `checksum` line."
        )
    return rest
