"""A folder of results with its report, which appears whole or not at all."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import open_cube, save_cube
from bandrig.analysis.formats.output import PathLike, new_folder, refuse_replacing
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.multivariate.lineage import past_of
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.progress import Progress
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.series.threads import in_threads, one_blas_thread
from bandrig.analysis.wording import cube_size
from bandrig.report.page import Page
from bandrig.report.pictures import PREVIEW_PX, Palette, image_png, write_png

REPORT = "report.html"
PAST = "provenance.json"
SHOWN_PX = 360
SHOWN_ROWS = 300

_PREVIEW_BYTES = 80 << 20
_LARGE_VALUES = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class Written(Tabled):
    """What a command tells of one folder: its main figures as a table, and as data whose paths lie within it."""

    figures: Table
    data: Mapping[str, Any]

    @property
    def table(self) -> Table:
        return self.figures


class Folder:
    """The folder while it is written. `past` is the provenance of all that is in it."""

    def __init__(self, path: Path, page: Page, past: Provenance, pool: ThreadPoolExecutor, progress: Progress) -> None:
        self.path, self.page, self.past, self.progress, self._pool = path, page, past, progress, pool
        self._saving: Future[Any] | None = None

    def file(self, name: str) -> Path:
        """Where to write a file."""
        (self.path / name).parent.mkdir(exist_ok=True)
        return self.path / name

    def table(self, name: str, header: Sequence[object], rows: Iterable[Iterable[object]], show: bool = True) -> None:
        """Write a CSV file, and put it on the page too if `show`. NaN is an empty cell."""
        cells = [[cell if cell == cell else None for cell in row] for row in rows]
        write_table(self.file(name), header, cells)
        if show:
            self.page.table(header, cells[:SHOWN_ROWS])
            if len(cells) > SHOWN_ROWS:
                self.page.text(f"{name} has all {len(cells):,} rows.")

    def save_images(self, name: str, images: Cube) -> Cube:
        """Store computed images at full size and precision, and open them. Close them before the folder ends."""
        save_cube(
            images, self.file(name), progress=lambda _, done, total: self.progress(f"Writing {name}", done, total)
        )
        return open_cube(self.file(name))

    def picture(self, name: str, image: NDArray[np.uint8], palette: Palette | None = None, noisy: bool = False) -> None:
        """Write a PNG while other work goes on. One at a time, so that large pictures do not pile up.

        A large `noisy` picture is not compressed: that would save a third of it, and take as long as the analysis.
        """
        self.finish_picture()
        level = int(not noisy or image.size < _LARGE_VALUES)
        self._saving = self._pool.submit(write_png, self.file(name), image, palette, level)

    def finish_picture(self) -> None:
        """Wait for the last picture, and raise what went wrong with it."""
        if self._saving is not None:
            self._saving.result()


class Results(Folder):
    """The folder of one cube.

    Attributes:
        cube: What was analysed.
        preview: Every `step`-th row and column of it, in memory. The report's images are drawn from this.
    """

    def __init__(self, folder: Folder, cube: Cube) -> None:
        vars(self).update(vars(folder))
        bands, rows, columns = cube.shape
        self.cube = cube
        self.step = math.ceil(
            math.sqrt(rows * columns / min(PREVIEW_PX**2, _PREVIEW_BYTES / bands / cube.data.dtype.itemsize))
        )
        self.preview = cube.thinned(self.step)
        about = [cube_size(cube.shape)]
        if cube.quantity != "unknown":
            about.append(cube.quantity.replace("_", " "))
        if self.step > 1:
            about.append(f"the images on this page show one row and column in {self.step}")
        self.page.subtitle = "; ".join(about)
        self.page.provenance(cube)

    def show(self, images: dict[str, NDArray[np.uint8]]) -> None:
        """Put images of the preview's size on the page. Small ones are enlarged without smoothing."""
        rows, columns = self.preview.shape[1:]
        side_px = SHOWN_PX if len(images) > 2 else 540
        zoom = max(round(side_px / max(rows, columns)), 1)
        larger = (image if zoom == 1 else image.repeat(zoom, 0).repeat(zoom, 1) for image in images.values())
        pngs = dict(zip(images, in_threads(image_png, larger), strict=True))
        width_px = round(side_px * min(max(columns / rows, 0.3), 1 if columns < 3 * rows else 3))
        self.page.pictures(pngs, width_px, self.cube.pixel_size_um and self.cube.pixel_size_um * self.step * columns)


@contextmanager
def new_results(
    path: PathLike,
    command: str,
    title: str,
    past: Provenance,
    force: bool,
    progress: Progress,
    inputs: Sequence[object],
) -> Iterator[Folder]:
    """Write a command's folder. With `force`, files of its earlier run that this one does not write are removed.

    A run that would replace or remove one of the files among `inputs` is refused.
    """
    path = Path(path)
    listing = path / f".{command}-files"
    with new_folder(path, force) as staging:
        # What another command has written there too is that command's to remove.
        stale = _listed(listing).difference(*(_listed(other) for other in path.glob(".*-files") if other != listing))
        with one_blas_thread(), ThreadPoolExecutor(1) as pool:
            folder = Folder(staging, Page(title), past, pool, progress)
            yield folder
        (staging / PAST).write_text(past.to_json(), encoding="utf-8")
        written = sorted(file.relative_to(staging).as_posix() for file in staging.rglob("*") if file.is_file())
        for name in stale.union(written):
            refuse_replacing(path / name, inputs)
        folder.page.heading("Provenance")
        for line in past.lines():
            folder.page.text(line)
        folder.page.heading("Files beside this report")
        folder.page.text(", ".join(name for name in written if name.count("/") < 2))
        folder.page.save(staging / REPORT)
        (staging / listing.name).write_text("\n".join(written), encoding="utf-8")
    # The mask of a class that is no more would pass for a result of this run.
    kept = set(map(str.casefold, written))
    for file in list(path.rglob("*")) if stale else []:
        if (name := file.relative_to(path).as_posix()) in stale and name.casefold() not in kept:
            file.unlink()


def _listed(listing: Path) -> set[str]:
    return set(listing.read_text(encoding="utf-8").splitlines()) if listing.is_file() else set()


@contextmanager
def results(
    path: PathLike,
    command: str,
    title: str,
    cube: Cube,
    force: bool,
    progress: Progress,
    inputs: Sequence[object] = (),
    model: Provenance | None = None,
) -> Iterator[Results]:
    """`new_results` for one open cube. `model` is the past of the model that is applied to it."""
    title, past = f"{title}: {Path(cube.source).name}", past_of(cube, command, model)
    with new_results(path, command, title, past, force, progress, [cube.source, *inputs]) as plain:
        folder = Results(plain, cube)
        if past.verdict != cube.verdict:
            folder.page.notice(" ".join(line for line in past.findings if line not in cube.provenance.findings), "warn")
        yield folder
        folder.finish_picture()
