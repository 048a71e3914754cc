"""A colour camera's frames, taken apart so that all else sees three grey cameras of half the size."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from queue import SimpleQueue

import numpy as np

from bandrig.acquire.engine.averaged import Taken
from bandrig.acquire.engine.shots import Shot
from bandrig.analysis.frames.averaging import Average
from bandrig.analysis.frames.bayer import Pattern, Site, has_chequer, site_of
from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Frame


def site_frames(frame: Frame, pattern: Pattern | None, shot: Shot) -> list[Frame]:
    """The picture of each of a shot's sites. A grey camera's frame is its one picture."""
    return [np.ascontiguousarray(site_of(frame, pattern, site)) for site in shot.sites] if pattern else [frame]


def average_sites(
    frames: Iterable[list[Frame]], sites: tuple[Site, ...], average: Callable[[Iterable[Frame]], Taken]
) -> Taken:
    """The first site's `average`, which holds those of all. Frames that disagree at any site upset the whole shot."""
    queues = [SimpleQueue[Frame | None]() for _ in sites[1:]]

    def of_first_site() -> Iterator[Frame]:
        for first, *others in frames:
            for queue, frame in zip(queues, others, strict=True):
                queue.put(frame)
            yield first

    with ThreadPoolExecutor(len(sites)) as workers:
        try:
            coming = [workers.submit(average, _until_none(queue)) for queue in queues]
            first = average(of_first_site())
        finally:
            for queue in queues:
                queue.put(None)
        by_site = dict(zip(sites, [first, *(each.result() for each in coming)], strict=True))
    summing: Future[Average] = Future()
    summing.set_result(replace(first.average, sites={site: taken.average for site, taken in by_site.items()}))
    upset = next((taken.upset for taken in by_site.values() if taken.upset), None)
    brightest = np.maximum.reduce([taken.last_frame for taken in by_site.values()])
    return replace(first, summing=summing, upset=upset, last_frame=brightest, sites=tuple(by_site.values()))


def _until_none(queue: SimpleQueue[Frame | None]) -> Iterator[Frame]:
    while (frame := queue.get()) is not None:
        yield frame


def require_grey(frame: Frame) -> None:
    """Refuse a colour camera's raw frames that its driver takes for grey ones."""
    if has_chequer(frame):
        raise SettingError(
            "The camera's frames have the chequer of a colour sensor, which would end up in the cube. "
            "Set `camera.bayer` in the rig file to the pattern on its data sheet: RGGB, GRBG, GBRG or BGGR."
        )
