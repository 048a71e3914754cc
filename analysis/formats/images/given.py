"""What the user says of a cube, in place of what its file says."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Quantity
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.wavelengths import in_nm


def with_given(
    cube: Cube,
    centres: NDArray[np.float64] | None,
    widths: NDArray[np.float64] | None,
    pixel_size_um: float | None,
    quantity: Quantity | None,
    about: Mapping[str, Any],
) -> Cube:
    """The cube with each value that is not None in place of its own. `about` are fields of its provenance."""
    count, changes = cube.shape[0], dict[str, Any]()
    if centres is not None:
        if len(centres) != count:
            raise InputError(f"{cube.source} has {count} bands, but {len(centres)} wavelengths were given.")
        if not np.array_equal(in_nm(centres), centres):  # type: ignore[arg-type]
            raise InputError(f"Give wavelengths in nm: {centres.min():g} to {centres.max():g} is not light.")
        # Names that only repeated the old wavelengths, or numbered the bands, follow the new wavelengths.
        unnamed = cube.names == dataclasses.replace(cube, names=()).names
        changes |= {"wavelength_nm": centres, "names": () if unnamed else cube.names}
    if widths is not None:
        if len(widths) not in (1, count) or not (widths > 0).all():
            raise InputError(f"{cube.source} has {count} bands. Give one width above zero for all, or one for each.")
        changes["fwhm_nm"] = np.resize(widths, count)
    if pixel_size_um is not None:
        if not 0 < pixel_size_um < math.inf:
            raise InputError(f"The pixel size must be above zero, not {pixel_size_um:g} µm.")
        changes["pixel_size_um"] = float(pixel_size_um)
    if quantity is not None:
        changes["quantity"] = quantity
    if about := {key: value for key, value in about.items() if value is not None}:
        about["fields"] = {**cube.provenance.fields, **about.get("fields", {})}
        changes["provenance"] = dataclasses.replace(cube.provenance, **about)
    return dataclasses.replace(cube, **changes) if changes else cube
