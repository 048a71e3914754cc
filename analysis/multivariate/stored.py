"""What the YAML files of recipes and regression models share: their kind, their version and their bands."""

from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, PositiveInt, model_validator

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.formats.settings import Model, Strict, read_yaml, validate
from bandrig.analysis.signature import Signature

FORMAT_VERSION = 1


class _Version(Strict):
    format_version: PositiveInt


class StoredBands(Strict):
    """The kind of cube that a model is for, and the numbers, from 1, of the bands that it uses."""

    signature: Signature
    bands: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _bands_exist(self) -> Self:
        if max(self.bands) > len(self.signature.names):
            raise ValueError(f"it uses band {max(self.bands)}, but its signature has {len(self.signature.names)}.")
        return self

    @property
    def indices(self) -> tuple[int, ...]:
        """The bands' indices from 0."""
        return tuple(number - 1 for number in self.bands)

    def require_one_per_band(self, *lists: Sized) -> None:
        """For validators: refuse a list of another length."""
        if wrong := [len(values) for values in lists if len(values) != len(self.bands)]:
            raise ValueError(f"it uses {len(self.bands)} bands, but has a list of {wrong[0]} values. Save it again.")

    @staticmethod
    def dump(signature: Signature, indices: Sequence[int]) -> dict[str, Any]:
        """The two keys as plain data."""
        bands = [index + 1 for index in indices]
        return {"signature": signature.model_dump(mode="json", exclude_none=True), "bands": bands}


def write_stored(path: PathLike, kind: str, content: dict[str, Any], force: bool) -> None:
    """Write plain data under its kind and version."""
    content = {"format_version": FORMAT_VERSION, "kind": kind} | content
    text = yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    with new_file(path, force) as staged:
        staged.write_text(text, encoding="utf-8")


def read_stored(path: Path, kind: str, model: type[Model]) -> Model:
    """Read what `write_stored` wrote, or a user typed. Another kind and a newer version are refused."""
    content = read_yaml(path)
    version, found = content.pop("format_version", FORMAT_VERSION), content.pop("kind", kind)
    version = validate(_Version, {"format_version": version}, path).format_version
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, but this bandrig reads up to {FORMAT_VERSION}. Upgrade bandrig."
        )
    if str(found or kind).lower() != kind:
        raise InputError(f"{path} is a {found} file by its `kind:` line, but a {kind} file is needed here.")
    return validate(model, content, path, other_keys=("format_version", "kind"))
