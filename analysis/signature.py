"""What a saved model or calibration remembers of its cube, so that it is never applied to another kind."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bandrig.analysis.cube import Cube, Quantity
from bandrig.analysis.errors import InputError

WAVELENGTH_TOLERANCE_NM = 1.0
EXPOSURE_TOLERANCE = 0.002


@dataclass(frozen=True, kw_only=True)
class Signature:
    """The bands and quantity of a cube and, for counts, its exposures and gain."""

    # For the YAML files that hold one. It is no pydantic model itself, as that import would slow every analysis.
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    names: tuple[str, ...]
    wavelength_nm: tuple[float, ...] | None = None
    fwhm_nm: tuple[float, ...] | None = None
    quantity: Quantity = "unknown"
    exposure_ms: tuple[float, ...] | None = None
    gain_db: float | None = None
    kinds: tuple[str, ...] | None = None
    """What each band shows and how it was lit, unless all are plain reflectance."""

    @classmethod
    def of(cls, cube: Cube) -> Self:
        """The signature of this cube."""
        counts = cube.quantity == "counts"
        marks = zip(cube.kinds, cube.raking, cube.polarised, strict=True)
        kinds = tuple("raking " * raking + "polarised " * polarised + kind for kind, raking, polarised in marks)
        return cls(
            names=cube.names,
            wavelength_nm=None if cube.wavelength_nm is None else tuple(cube.wavelength_nm.tolist()),
            fwhm_nm=None if cube.fwhm_nm is None else tuple(cube.fwhm_nm.tolist()),
            quantity=cube.quantity,
            exposure_ms=tuple(cube.exposure_ms.tolist()) if counts and cube.exposure_ms is not None else None,
            gain_db=float(cube.gain_db) if counts and cube.gain_db is not None else None,
            kinds=kinds if len(cube.plain_bands) < len(kinds) else None,
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The signature whose `to_dict` was stored as JSON."""
        stored: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in dict(json.loads(text)).items()
        }
        return cls(**stored)

    def to_dict(self) -> dict[str, Any]:
        """What is known, as JSON and YAML can hold it."""
        known = {key: value for key, value in vars(self).items() if value is not None}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in known.items()}

    def describing(self, cube: Cube) -> Cube:
        """A cube that says nothing of itself, with this description."""
        words = [kind.split() for kind in self.kinds or ()]
        fields: dict[str, Any] = asdict(self) | {"kinds": tuple(each[-1] for each in words)}
        fields |= {mark: tuple(mark in each for each in words) for mark in ("raking", "polarised")}
        return replace(cube, **fields)

    def require_match(self, cube: Cube, what: str) -> None:
        """Refuse a cube of another kind. `what` names the thing that would be applied, such as "the model"."""
        if difference := self._difference(Signature.of(cube)):
            ours, theirs = difference
            raise InputError(
                f"{what[0].upper()}{what[1:]} is for {ours}, but {cube.source} has {theirs}. "
                "Use a cube taken in the same way, or make it again from this kind of cube."
            )

    @property
    def _named(self) -> bool:
        return self.names != tuple(f"{nm:g} nm" for nm in self.wavelength_nm or ())

    def _difference(self, other: Self) -> tuple[str, str] | None:
        if len(self.names) != len(other.names):
            return f"{len(self.names)} bands", f"{len(other.names)}"
        if self.wavelength_nm and other.wavelength_nm:
            if not np.allclose(self.wavelength_nm, other.wavelength_nm, rtol=0, atol=WAVELENGTH_TOLERANCE_NM):
                return f"bands at {_listed(self.wavelength_nm)} nm", f"{_listed(other.wavelength_nm)} nm"
            # Only their names tell apart two bands of one wavelength, such as the same filter under two lamps.
            apart = np.abs(np.subtract.outer(self.wavelength_nm, self.wavelength_nm))
            twins = (apart <= WAVELENGTH_TOLERANCE_NM).sum(axis=1) > 1
            pairs = zip(self.names, other.names, twins, strict=True)
            renamed = any(twin and ours != theirs for ours, theirs, twin in pairs) and self._named and other._named
        else:
            renamed = self.names != other.names
        if renamed:
            return f"the bands {', '.join(self.names)}", ", ".join(other.names)
        if self.kinds != other.kinds:
            ours, theirs = (", ".join(each.kinds or ["plain reflectance"]) for each in (self, other))
            return f"bands of {ours}", theirs
        if self.fwhm_nm and other.fwhm_nm and not np.allclose(self.fwhm_nm, other.fwhm_nm, rtol=0.1, atol=1):
            return f"bands {_listed(self.fwhm_nm)} nm wide", f"{_listed(other.fwhm_nm)} nm"
        if self.quantity != other.quantity:
            return f"the quantity {self.quantity!r}", repr(other.quantity)
        if self.exposure_ms and not np.allclose(self.exposure_ms, other.exposure_ms or np.nan, rtol=EXPOSURE_TOLERANCE):
            theirs = f"{_listed(other.exposure_ms)} ms" if other.exposure_ms else "no recorded exposures"
            return f"counts exposed for {_listed(self.exposure_ms)} ms", theirs
        if self.gain_db != other.gain_db:
            return f"counts at a gain of {self.gain_db} dB", f"{other.gain_db} dB"
        return None


def _listed(values: tuple[float, ...]) -> str:
    return ", ".join(f"{value:g}" for value in values)
