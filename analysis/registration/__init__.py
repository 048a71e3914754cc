"""How far one band lies from another, how to bring it back, and how large a pixel is."""

from bandrig.analysis.registration.alignment import Alignment
from bandrig.analysis.registration.measure import Measurement, measure_alignment
from bandrig.analysis.registration.pixel_size import pixel_size_um, store_pixel_size
from bandrig.analysis.registration.resample import align, align_flags, displace

__all__ = [
    "Alignment",
    "Measurement",
    "align",
    "align_flags",
    "displace",
    "measure_alignment",
    "pixel_size_um",
    "store_pixel_size",
]
