"""The folder of `bandrig unmix`."""

from collections.abc import Sequence

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.materials import MixtureModel
from bandrig.analysis.materials.unmixing import Amounts
from bandrig.analysis.multivariate.lineage import warn_of_model
from bandrig.analysis.multivariate.selection import ChosenPixels
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.classes import spectra_plot, write_spectra
from bandrig.report.multivariate.folder import Written, results
from bandrig.report.multivariate.images import cube_picture, stretched
from bandrig.report.multivariate.plots import MAX_NAMED
from bandrig.report.pictures import colour_table, to_bytes


def write_unmixing(
    path: PathLike,
    cube: Cube,
    model: MixtureModel,
    part: ChosenPixels | None = None,
    *,
    inputs: Sequence[object] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Written:
    """Unmix an open cube of any size, and write the report, images and tables. `part` is what the tables add up."""
    selection, count, layer = (part or ChosenPixels()).of(cube, model.bands), len(model.names), model.layer(cube)
    warn_of_model(cube, model.provenance)
    with results(path, "unmix", "Unmixing", cube, force, progress, inputs, model.provenance) as folder:
        with folder.save_images("abundance.h5", layer.as_cube("unmix", model.provenance)) as images:
            amounts = Amounts.of(model, selection, images.data)
            files = [*(f"abundance-{number}.png" for number in range(1, count + 1)), "residual.png"]
            limits = [*[(0.0, 1.0)] * count, (0.0, 2 * amounts.limit)]
            for index, (file, ends) in enumerate(zip(files, limits, strict=True)):
                folder.picture(file, stretched(images.data, [index], [ends]), noisy=True)
                progress("Pictures", index + 1, len(files))
            outside = np.empty(cube.shape[1:], np.uint8)
            for rows in images.row_tiles():
                outside[rows] = (np.asarray(images.data[count, rows]) > amounts.limit) * np.uint8(255)
            folder.picture("outside.png", outside)
            small = [np.asarray(images.data[index, :: folder.step])[:, :: folder.step] for index in range(count + 1)]
        if doubt := amounts.doubt(cube.source):
            folder.page.notice(doubt, "warn")
        folder.page.text(f"{model.table.caption} {len(model.bands)} bands. {amounts.table.caption}")
        folder.table("abundance.csv", amounts.table.header, amounts.table.rows)
        shown = {f"{name}: 0 to 1": to_bytes(small[n], (0, 1)) for n, name in enumerate(model.names[:MAX_NAMED])}
        residual = colour_table("sequential")[to_bytes(small[-1], limits[-1])]
        shown[f"RMS residual: 0 to {limits[-1][1]:.3g}, which is twice the limit"] = residual
        folder.show(cube_picture(cube, folder.preview) | shown)
        curves = dict(zip(model.names, model.spectra, strict=True))
        folder.page.pictures({"The endmembers": spectra_plot(cube, curves, None, model.bands)})
        write_spectra(folder, cube, "endmembers.csv", curves, model.bands)
    figures = {key: getattr(amounts, key) for key in ("mean", "area_mm2", "residual", "flagged", "outside", "limit")}
    return Written(amounts.table, {"endmembers": model.names, "spectra": model.spectra, **figures})
