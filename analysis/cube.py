"""A multiband image with what is known about it."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.optics import Optics

log = logging.getLogger(__name__)

Quantity = Literal["counts", "radiance", "reflectance", "spectral_reflectance", "unknown"]
Verdict = Literal["pass", "warn", "fail"]

TILE_VALUES = 1 << 22


class Sliceable(Protocol):
    """Any array with NumPy slicing: ndarray, h5py, zarr, dask. Pass a slice through `np.asarray` before use."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


@dataclass(frozen=True, eq=False)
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
        verdict: The capture's verdict, or None for a cube that was never judged.
        simulated: The kinds of device that were simulated.
        source: Where it was read from, for messages.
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

    def __post_init__(self) -> None:
        shape = tuple(self.data.shape)
        if len(shape) != 3 or 0 in shape:
            raise InputError(f"{self.source} has the shape {shape}, but a cube needs (band, row, column), none empty.")
        if self.data.dtype.kind not in "buif":
            raise InputError(f"{self.source} holds {self.data.dtype} values, but a cube needs real numbers.")
        if self.quantity not in get_args(Quantity):
            hint = suggest(self.quantity, get_args(Quantity))
            raise InputError(f"{self.source} has the unknown quantity {self.quantity!r}. {hint}")
        for key in ("wavelength_nm", "fwhm_nm", "exposure_ms"):
            if (values := getattr(self, key)) is not None:
                object.__setattr__(self, key, np.asarray(values, np.float64).ravel())
        object.__setattr__(self, "names", tuple(self.names) or self._default_names())
        for key in ("wavelength_nm", "fwhm_nm", "exposure_ms", "names"):
            if (values := getattr(self, key)) is not None and len(values) != shape[0]:
                raise InputError(f"{self.source} has {shape[0]} bands but {len(values)} values of {key}.")
        for key in ("flags", "noise"):
            if (layer := getattr(self, key)) is not None and tuple(layer.shape) != shape:
                raise InputError(f"{self.source} has the shape {shape}, but the shape of its {key} is {layer.shape}.")

    def _default_names(self) -> tuple[str, ...]:
        if self.wavelength_nm is not None:
            return tuple(f"{nm:g} nm" for nm in self.wavelength_nm)
        return tuple(f"band {number}" for number in range(1, self.shape[0] + 1))

    @property
    def shape(self) -> tuple[int, int, int]:
        """(bands, rows, columns)."""
        bands, rows, columns = self.data.shape
        return int(bands), int(rows), int(columns)

    def row_tiles(self, values: int = TILE_VALUES) -> Iterator[slice]:
        """Runs of whole rows that cover the image, each with about `values` values over all bands."""
        bands, rows, columns = self.shape
        step = max(1, values // (bands * columns))
        return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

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

    def close(self) -> None:
        """Release the file behind the arrays."""
        if self.on_close is not None:
            self.on_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
