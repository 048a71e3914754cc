"""`bandrig.calibrate`. The fit lies in a layer that knows no rig files, so its rig is read here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from bandrig.analysis.formats.cubes import CubeLike
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate.selection import Bands
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.calibrating import Calibrated, fit_calibration
from bandrig.analysis.reflectance.diagnosis import Geometry
from bandrig.analysis.reflectance.estimators import EstimatorName
from bandrig.analysis.reflectance.library import Sets

if TYPE_CHECKING:
    from bandrig.acquire.rig.model import ModelledRig


def calibrate(
    cubes: CubeLike | Sequence[CubeLike] | None,
    reference: Sets,
    *,
    rig: ModelledRig | None = None,
    grid: tuple[int, int] | None = None,
    corners: ArrayLike | None = None,
    layout: PathLike | None = None,
    bands: Bands = None,
    geometry: Geometry = "auto",
    trap: CubeLike | None = None,
    field_angle_deg: float | None = None,
    verify: CubeLike | None = None,
    verify_reference: Sets = None,
    verify_corners: ArrayLike | None = None,
    library: Sets = None,
    estimator: EstimatorName = "auto",
    range_nm: tuple[float, float] | None = None,
    reading: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Calibrated:
    """Fit the step from bands to spectra, and judge it on patches that were left out.

    Args:
        cubes: One cube of a chart, a list with one for each patch, or None to use the rig's model alone.
        reference: The spectra of the patches or, without cubes, of materials like the object's.
        rig: A rig file, a shipped rig's name or a loaded rig. Its curves take the place of a cube's own.
        grid: The chart's rows and columns. By default they are found.
        corners: (4, 2), x and y of the corner patches' centres or outer corners. By default they fill the frame.
        layout: A file that names the patch in each cell. By default that beside `reference`, if there is one.
        bands: Those to use, by name, wavelength or number. By default the plain ones within the reference's range.
        geometry: How the reference was measured: "45/0" without gloss, "sphere" with it. By default the chart tells.
        trap: A cube with a black trap in it, to measure flare. By default the chart's dark patches show it.
        field_angle_deg: The angle at which light from the frame's corners meets interference filters in front of the
            camera. By default the chart shows it, if it reaches far enough from the middle.
        verify: The cube of a second chart, to judge the calibration on.
        verify_reference: Its spectra.
        verify_corners: Its corners, as for the first.
        library: More spectra, used where they help. By default the built-in `general`; "none" for none.
        estimator: One estimator, or "auto" for the mixture unless another does far better.
        range_nm: What to estimate. By default 380-750 nm, as far as `reference` covers it.
        reading: Keywords for `open_cube`, for cubes that are given as paths.
    """
    if rig is not None:
        # Only then, since reading a rig file loads the simulator.
        from bandrig.acquire.rig.model import rig_model

        rig = rig_model(rig)
    return fit_calibration(
        cubes,
        reference,
        rig=rig,
        grid=grid,
        corners=corners,
        layout=layout,
        bands=bands,
        geometry=geometry,
        trap=trap,
        field_angle_deg=field_angle_deg,
        verify=verify,
        verify_reference=verify_reference,
        verify_corners=verify_corners,
        library=library,
        estimator=estimator,
        range_nm=range_nm,
        reading=reading,
        progress=progress,
    )
