"""What the YAML files of recipes and models share: their kind, version, bands, pretreatment, past and checksum."""

import logging
from collections.abc import Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, PositiveInt, model_validator

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.formats.settings import Model, Strict, read_yaml, validate, with_checksum, without_checksum
from bandrig.analysis.multivariate.pretreatment import UNTREATED, Pretreatment, Treatment
from bandrig.analysis.multivariate.tables import Tabled
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.signature import Signature

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
MODEL_FILE = "model.yaml"
"""A model's name in the folder that `bandrig regress` or `bandrig classify` writes."""

_USES = {
    "recipe": "segment --recipe",
    "regression model": "predict --model",
    "classifier": "classify --model",
    "spots": "classify --labels",
}
_Dumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@dataclass(frozen=True, eq=False, repr=False)
class StoredModel(Tabled):
    """What every model knows of its input.

    Attributes:
        signature: The kind of cube that it applies to.
        bands: The indices, from 0, of the cube's bands that it uses.
        pretreatment: What is done to those bands first.
        provenance: The past of the cubes that it was fitted to.
    """

    signature: Signature
    bands: tuple[int, ...]
    pretreatment: Pretreatment = field(default=UNTREATED, kw_only=True)
    provenance: Provenance = field(default_factory=Provenance, kw_only=True)

    @property
    def band_names(self) -> tuple[str, ...]:
        """The names of the bands that it uses."""
        return tuple(self.signature.names[band] for band in self.bands)

    @property
    def input(self) -> dict[str, Any]:
        """These four as keywords, for another model of the same input."""
        return {key: getattr(self, key) for key in ("signature", "bands", "pretreatment", "provenance")}

    def stored_input(self) -> dict[str, Any]:
        """These four as the plain data that `StoredBands` reads."""
        return {
            "signature": self.signature.to_dict(),
            "bands": [index + 1 for index in self.bands],
            "pretreatment": [step.model_dump(mode="json", exclude_none=True) for step in self.pretreatment.steps],
            "provenance": self.provenance.to_dict(),
        }


class _Version(Strict):
    format_version: PositiveInt


class StoredBands(Strict):
    """A `StoredModel` in a file, where bands are numbered from 1."""

    signature: Signature
    bands: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
    pretreatment: tuple[Treatment, ...] = ()
    provenance: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _bands_exist(self) -> Self:
        if max(self.bands) > len(self.signature.names):
            raise ValueError(f"it uses band {max(self.bands)}, but its signature has {len(self.signature.names)}.")
        _ = self.input
        return self

    @property
    def input(self) -> dict[str, Any]:
        """The keywords of a `StoredModel`."""
        bands = tuple(number - 1 for number in self.bands)
        pretreatment, past = Pretreatment.of(self.pretreatment, self.signature, bands), self.provenance
        return StoredModel(
            self.signature, bands, pretreatment=pretreatment, provenance=Provenance.from_dict(past)
        ).input

    def require_one_per_band(self, *lists: Sized) -> None:
        """For validators: refuse a list of another length."""
        if wrong := [len(values) for values in lists if len(values) != len(self.bands)]:
            raise ValueError(f"it uses {len(self.bands)} bands, but has a list of {wrong[0]} values. Save it again.")


def write_stored(path: PathLike, kind: str, content: dict[str, Any], force: bool) -> None:
    """Write plain data under its kind and version. Pass what nobody should edit through `with_checksum` first."""
    editable = {} if "checksum" in content else {"as_saved": with_checksum(content)["checksum"]}
    content = {"format_version": FORMAT_VERSION, "kind": kind} | content | editable
    text = yaml.dump(content, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    with new_file(path, force) as staged:
        staged.write_text(text, encoding="utf-8")


def stored_kind(path: Path) -> str:
    """What a file says that it is."""
    return str(read_yaml(path).get("kind", "")).lower()


def read_stored(path: Path, kind: str, model: type[Model]) -> Model:
    """Read what `write_stored` wrote, or a user typed. Another kind, a newer version and damage are refused."""
    content = read_yaml(path)
    version, found = content.pop("format_version", FORMAT_VERSION), content.pop("kind", kind)
    version = validate(_Version, {"format_version": version}, path).format_version
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, but this bandrig reads up to {FORMAT_VERSION}. Upgrade bandrig."
        )
    if str(found or kind).lower() != kind:
        use = f" It goes with `bandrig {_USES[str(found)]}`." if str(found) in _USES else ""
        raise InputError(f"{path} is a {found} file by its `kind:` line, but a {kind} file is needed here.{use}")
    # Users edit a recipe's classes, so only a change to its model is refused.
    if (saved := content.pop("as_saved", None)) and saved != with_checksum(content)["checksum"]:
        log.warning("%s has changed since it was saved. If you edited it, delete its `as_saved` line.", path)
    content = {key: without_checksum(part, path) if key == "model" and isinstance(part, dict) else part
               for key, part in without_checksum(content, path).items()}  # fmt: skip
    return validate(model, content, path, other_keys=("format_version", "kind"))
