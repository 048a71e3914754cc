"""A multiband image with what is known about it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.provenance import Verdict as Verdict
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.wording import cube_size

log = logging.getLogger(__name__)

Quantity = Literal["counts", "radiance", "reflectance", "spectral_reflectance", "difference", "unknown"]
Kind = Literal["reflectance", "luminescence", "transmittance"]

TILE_VALUES = 1 << 22
_PLAIN = {"kinds": "reflectance", "raking": False, "polarised": False}
_NUMBERS = ("wavelength_nm", "fwhm_nm", "exposure_ms")


class Sliceable(Protocol):
    """Any array with NumPy slicing: ndarray, h5py, zarr, dask. Pass a slice through `np.asarray` before use."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


def row_runs(rows: slice, length: int) -> Iterator[slice]:
    """Runs of this many rows, or of one at least, that cover `rows`."""
    step = max(length, 1)
    return (slice(top, min(top + step, rows.stop)) for top in range(rows.start, rows.stop, step))


def thinning_step(shape: Sequence[int], side_px: int) -> int:
    """The least step between the rows and columns kept, at which the last two axes fit in `side_px`."""
    return -(-max(shape[-2:]) // side_px)


def thinned(layer: Sliceable, step: int) -> NDArray[Any]:
    """Every `step`-th row and column of a (band, row, column) array of any size, in memory."""
    if step == 1:
        return np.asarray(layer[:, :])
    bands, rows, columns = layer.shape
    runs = row_runs(slice(0, rows), step * max(TILE_VALUES // (bands * columns * step), 1))
    return np.concatenate([np.asarray(layer[:, run.start : run.stop : step])[:, :, ::step].copy() for run in runs], 1)


@dataclass(frozen=True, eq=False, repr=False)
class Cube:
    """A (band, row, column) image. Its arrays may live on disk: close it, or use it in a `with` block.

    Attributes:
        data: The values, in `quantity`.
        wavelength_nm: Centre of each band, or None where unknown.
        fwhm_nm: Width of each band, or None.
        names: Name of each band. By default its wavelength, or its number from 1.
        quantity: What the values measure.
        pixel_size_um: Side of a pixel on the object, or None.
        flags: `Flag` bits in the shape of `data`, or None where nothing is flagged.
        noise: Standard deviation of each value from temporal noise, in the shape of `data`, or None.
        full_scale: The count at which the camera saturates, or None. It is never guessed from the dtype.
        exposure_ms: Each band's exposure as read back, or None.
        gain_db: The camera's gain as read back, or None.
        optics: The rig's curves, or None.
        status: "complete", or "incomplete" for a capture that stopped early.
        verdict: That of `provenance`: None for a cube that was never judged. Giving it changes both.
        simulated: Likewise, the kinds of device that were simulated.
        source: Where it was read from, for messages.
        provenance: Its past.
        kinds: What each band shows: reflectance (the default), luminescence or transmittance.
        raking: For each band, whether it was lit from a low angle.
        polarised: For each band, whether it was taken through a polariser.
        height_um: (row, column), the height of the surface, or None.
    """

    data: Sliceable
    wavelength_nm: NDArray[np.float64] | None = None
    fwhm_nm: NDArray[np.float64] | None = None
    names: tuple[str, ...] = ()
    quantity: Quantity = "unknown"
    pixel_size_um: float | None = None
    flags: Sliceable | None = None
    noise: Sliceable | None = None
    full_scale: float | None = None
    exposure_ms: NDArray[np.float64] | None = None
    gain_db: float | None = None
    optics: Optics | None = None
    status: str = "complete"
    verdict: Verdict | None = None
    simulated: tuple[str, ...] = ()
    source: str = "the cube"
    on_close: Callable[[], object] | None = field(default=None, repr=False)
    provenance: Provenance = field(default_factory=Provenance, repr=False)
    kinds: tuple[Kind, ...] = ()
    raking: tuple[bool, ...] = ()
    polarised: tuple[bool, ...] = ()
    height_um: Sliceable | None = None
    _mirrored: tuple[Verdict | None, tuple[str, ...]] = field(default=(None, ()), repr=False)

    def __post_init__(self) -> None:
        self._mirror_provenance()
        shape = tuple(self.data.shape)
        if len(shape) != 3 or 0 in shape:
            raise InputError(f"{self.source} has the shape {shape}, but a cube needs (band, row, column), none empty.")
        if self.data.dtype.kind not in "buif":
            raise InputError(f"{self.source} holds {self.data.dtype} values, but a cube needs real numbers.")
        if self.quantity not in get_args(Quantity):
            hint = suggest(self.quantity, get_args(Quantity))
            raise InputError(f"{self.source} has the unknown quantity {self.quantity!r}. {hint}")
        for key, plain in _PLAIN.items():
            given = tuple(map(type(plain), getattr(self, key) or ()))
            object.__setattr__(self, key, given if set(given) - {plain} else (plain,) * shape[0])
        if unknown := set(self.kinds) - set(get_args(Kind)):
            kind = min(unknown)
            raise InputError(f"{self.source} has a band of the unknown kind {kind!r}. {suggest(kind, get_args(Kind))}")
        if self.height_um is not None and tuple(self.height_um.shape) != shape[1:]:
            raise InputError(f"{self.source} has the shape {shape}, but its height_um has {self.height_um.shape}.")
        for key in _NUMBERS:
            if (values := getattr(self, key)) is not None:
                object.__setattr__(self, key, np.asarray(values, np.float64).ravel())
        object.__setattr__(self, "names", tuple(map(_encodable, self.names)) or self._default_names())
        for key in (*_NUMBERS, "names", *_PLAIN):
            if (values := getattr(self, key)) is not None and len(values) != shape[0]:
                raise InputError(f"{self.source} has {shape[0]} bands but {len(values)} values of {key}.")
        for key in ("flags", "noise"):
            if (layer := getattr(self, key)) is not None and tuple(layer.shape) != shape:
                raise InputError(f"{self.source} has the shape {shape}, but the shape of its {key} is {layer.shape}.")

    def _mirror_provenance(self) -> None:
        # `dataclasses.replace` passes every field again, so only `_mirrored` tells which of the three was changed.
        pairs = zip(("verdict", "simulated"), (self.verdict, tuple(self.simulated)), self._mirrored, strict=True)
        given: dict[str, Any] = {key: value for key, value, before in pairs if value != before}
        past = replace(self.provenance, **given) if given else self.provenance
        mirrored = past.verdict, past.simulated
        vars(self).update(provenance=past, verdict=past.verdict, simulated=past.simulated, _mirrored=mirrored)

    def _default_names(self) -> tuple[str, ...]:
        if self.wavelength_nm is not None:
            return tuple(f"{nm:g} nm" for nm in self.wavelength_nm)
        return tuple(f"band {number}" for number in range(1, self.shape[0] + 1))

    @property
    def shape(self) -> tuple[int, int, int]:
        """(bands, rows, columns)."""
        bands, rows, columns = self.data.shape
        return int(bands), int(rows), int(columns)

    @property
    def plain_bands(self) -> tuple[int, ...]:
        """The indices of the bands that sample a reflectance spectrum: of that kind, neither raking nor polarised."""
        marks = zip(self.kinds, self.raking, self.polarised, strict=True)
        return tuple(index for index, mark in enumerate(marks) if mark == tuple(_PLAIN.values()))

    def take(self, bands: Sequence[int] | NDArray[np.intp]) -> "Cube":
        """The bands at these indices, in this order. Nothing is read or copied, and closing it closes nothing."""
        chosen = np.arange(self.shape[0])[list(bands)].tolist()
        if chosen == list(range(self.shape[0])):
            return replace(self, on_close=None)
        changes: dict[str, Any] = {"on_close": None}
        for key in (*_NUMBERS, "names", *_PLAIN):
            if (values := getattr(self, key)) is not None:
                changes[key] = tuple(values[index] for index in chosen)
        for key in ("data", "flags", "noise"):
            if (layer := getattr(self, key)) is not None:
                changes[key] = _bands_of(layer, chosen)
        if (optics := self.optics) is not None and len(optics.names) == self.shape[0]:
            names = tuple(optics.names[index] for index in chosen)
            changes["optics"] = replace(optics, lamp=optics.lamp[chosen], filters=optics.filters[chosen], names=names)
        return replace(self, **changes)

    def thinned(self, step: int) -> "Cube":
        """Every `step`-th row and column of the values and their flags, in memory. Closing it closes nothing."""
        return replace(
            self,
            data=thinned(self.data, step),
            flags=None if self.flags is None else thinned(self.flags, step),
            noise=None,
            height_um=None,
            pixel_size_um=self.pixel_size_um and self.pixel_size_um * step,
            on_close=None,
        )

    def row_tiles(self, values: int = TILE_VALUES) -> Iterator[slice]:
        """Runs of whole rows that cover the image, each with about `values` values over all bands."""
        bands, rows, columns = self.shape
        return row_runs(slice(0, rows), values // (bands * columns))

    def require_usable(self) -> None:
        """Refuse an incomplete cube, and repeat a `fail` verdict. Every analysis starts with this."""
        if self.status != "complete":
            raise InputError(
                f"{self.source} is {self.status}: its capture stopped early. Finish it with `bandrig acquire --resume`."
            )
        if self.verdict == "fail":
            log.warning(
                "%s failed its capture checks, so results from it may be wrong. See `bandrig info`.", self.source
            )

    def to_xarray(self) -> Any:
        """The cube in memory, as a DataArray of (band, y, x) that every function here takes back with its past.

        Its coordinates are the bands' names, `wavelength_nm` and the like, `flags` and `height_um`. It needs xarray.
        """
        from bandrig.analysis.formats.images.arrays import to_xarray

        return to_xarray(self)

    def close(self) -> None:
        """Release the file behind the arrays."""
        if self.on_close is not None:
            self.on_close()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """All of `data`, in memory."""
        return np.array(self.data[:], dtype, copy=copy)

    def __repr__(self) -> str:
        about = [cube_size(self.shape), f"{self.names[0]} to {self.names[-1]}", self.quantity, self.verdict]
        return f"<Cube {self.source!r}: {', '.join(filter(None, about))}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _encodable(name: str) -> str:
    """A name that came from a file's may hold bytes that are not UTF-8."""
    return str(name).encode(errors="replace").decode()


def _bands_of(layer: Sliceable, chosen: Sequence[int]) -> LazyArray:
    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        return np.stack([np.asarray(layer[chosen[band], start:stop]) for band in bands])

    return LazyArray((len(chosen), *layer.shape[1:]), layer.dtype, read)
