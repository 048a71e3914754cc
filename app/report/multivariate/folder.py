"""A folder of results with its report, which appears whole or not at all."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import open_cube, save_cube
from bandrig.analysis.formats.output import PathLike, new_folder, refuse_replacing
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.multivariate import thinned_cube
from bandrig.analysis.multivariate.tiles import one_blas_thread
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import cube_size
from bandrig.report.page import Page
from bandrig.report.pictures import PREVIEW_PX, Palette, image_png, write_png

REPORT = "report.html"
SHOWN_PX = 360

_PREVIEW_BYTES = 80 << 20


class Results:
    """The folder while it is written.

    Attributes:
        cube: What was analysed.
        preview: Every `step`-th row and column of it, in memory. The report's images are drawn from this.
    """

    def __init__(self, path: Path, title: str, cube: Cube, pool: ThreadPoolExecutor, progress: Progress) -> None:
        self.path, self.cube, self.progress, self._pool = path, cube, progress, pool
        bands, rows, columns = cube.shape
        self.step = math.ceil(
            math.sqrt(rows * columns / min(PREVIEW_PX**2, _PREVIEW_BYTES / bands / cube.data.dtype.itemsize))
        )
        self.preview = thinned_cube(cube, self.step)
        about = [cube_size(cube.shape)]
        if cube.quantity != "unknown":
            about.append(cube.quantity.replace("_", " "))
        if self.step > 1:
            about.append(f"the images on this page show one row and column in {self.step}")
        self.page = Page(f"{title}: {Path(cube.source).name}", "; ".join(about))
        self.page.provenance(cube)
        self._saving: Future[Any] | None = None

    def file(self, name: str) -> Path:
        """Where to write a file."""
        (self.path / name).parent.mkdir(exist_ok=True)
        return self.path / name

    def table(self, name: str, header: Sequence[object], rows: Iterable[Iterable[object]], show: bool = True) -> None:
        """Write a CSV file, and put it on the page too if `show`. NaN is an empty cell."""
        cells = [[None if isinstance(cell, float) and math.isnan(cell) else cell for cell in row] for row in rows]
        write_table(self.file(name), header, cells)
        if show:
            self.page.table(header, cells)

    def save_images(self, name: str, images: Cube) -> Cube:
        """Store computed images at full size and precision, and open them. Close them before the folder ends."""
        save_cube(
            images, self.file(name), progress=lambda _, done, total: self.progress(f"Writing {name}", done, total)
        )
        return open_cube(self.file(name))

    def picture(self, name: str, image: NDArray[np.uint8], palette: Palette | None = None) -> None:
        """Write a PNG while other work goes on. One at a time, so that large pictures do not pile up."""
        self.finish_picture()
        self._saving = self._pool.submit(write_png, self.file(name), image, palette)

    def finish_picture(self) -> None:
        """Wait for the last picture, and raise what went wrong with it."""
        if self._saving is not None:
            self._saving.result()

    def show(self, images: dict[str, NDArray[np.uint8]]) -> None:
        """Put images of the preview's size on the page. Small ones are enlarged without smoothing."""
        rows, columns = self.preview.shape[1:]
        side_px = SHOWN_PX if len(images) > 2 else 540
        zoom = math.ceil(side_px / max(rows, columns))
        pngs = {text: image_png(image.repeat(zoom, 0).repeat(zoom, 1)) for text, image in images.items()}
        width_px = round(side_px * min(max(columns / rows, 0.3), 1 if columns < 3 * rows else 3))
        self.page.pictures(pngs, width_px, self.cube.pixel_size_um and self.cube.pixel_size_um * self.step * columns)


@contextmanager
def results(
    path: PathLike, command: str, title: str, cube: Cube, force: bool, progress: Progress, inputs: Sequence[object] = ()
) -> Iterator[Results]:
    """Write a command's folder. With `force`, files of its earlier run that this one does not write are removed.

    A run that would replace or remove the cube's file, or one among `inputs`, is refused.
    """
    listing = Path(path) / f".{command}-files"
    with new_folder(path, force) as staging:
        earlier = set(listing.read_text(encoding="utf-8").splitlines()) if listing.exists() else set()
        with one_blas_thread(), ThreadPoolExecutor(1) as pool:
            folder = Results(staging, title, cube, pool, progress)
            yield folder
            folder.finish_picture()
        written = sorted(file.relative_to(staging).as_posix() for file in staging.rglob("*") if file.is_file())
        for name in earlier.union(written):
            refuse_replacing(Path(path) / name, [cube.source, *inputs])
        folder.page.heading("Files beside this report")
        folder.page.text(", ".join(written))
        folder.page.save(staging / REPORT)
        (staging / listing.name).write_text("\n".join(written), encoding="utf-8")
    # The mask of a class that is no more would pass for a result of this run.
    for file in [*Path(path).glob("*"), *Path(path).glob("*/*")]:
        name = file.relative_to(path).as_posix()
        if name in earlier and name.casefold() not in map(str.casefold, written):
            file.unlink()
