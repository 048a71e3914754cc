"""`bandrig figure`."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from bandrig.analysis.formats.cubes import stored_format
from bandrig.analysis.rendering.profiles import Profile
from bandrig.cli.common import Force, Json, Output, progress_bar
from bandrig.cli.common import show as report
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.report.figures.making import figure


def command(
    cube: str,
    *,
    output: Output,
    show: str = "colour",
    region: str | None = None,
    white: str | None = None,
    limits: tuple[float, float] | None = None,
    illuminant: str | None = None,
    infrared: Path | None = None,
    ultraviolet: Path | None = None,
    labels: Path | None = None,
    spot: tuple[str, ...] = (),
    caption: str = "",
    profile: Profile = "srgb",
    bare: bool = False,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """A picture at full size, or a plot of spectra, with a scale bar, key and caption.

    Args:
        cube: Any cube or picture that bandrig reads. For `--show spectra`, also a file of spectra.
        output: A .tif (16 bits), .png or .pdf file.
        show: colour, irfc, uvfc, luminescence, classes or spectra; one band or three, as 850,620,520; one score or
            three, as T1,T2,T3.
        region: The part to show: rows, then columns, as 0:256,100:400. It keeps the colours of the whole.
        white: The value to show as white, or the region of a white standard in the picture.
        limits: For bands or scores, the two values at the ends of an even scale.
        illuminant: The light under which true colour is shown. By default D65.
        infrared: An infrared picture that was taken apart, for irfc. It is aligned with the cube.
        ultraviolet: Likewise, for uvfc.
        labels: For classes and spectra: an image of labels, or the folder that `segment` or `classify` wrote.
        spot: In place of labels, a box such as leaf=100:120,300:320. Repeat it for more.
        caption: Words to put before the caption.
        profile: The colour space of a TIFF.
        bare: Write the picture alone.
    """
    listed = show == "spectra" and stored_format(Path(cube)) is None and reading == AS_STORED
    with ExitStack() as stack, progress_bar() as progress:
        written = figure(
            cube if listed else stack.enter_context(reading.open(Path(cube))),
            output,
            show,
            region=region,
            white=_white(white),
            limits=limits,
            illuminant=illuminant,
            infrared=infrared,
            ultraviolet=ultraviolet,
            labels=labels,
            spots=spot,
            caption=caption,
            profile=profile,
            bare=bare,
            force=force,
            progress=progress,
        )
    report(as_json, asdict(written), f"{written.caption}\nWrote {written.path}.")


def _white(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text.replace(",", "."))
    except ValueError:
        return text
