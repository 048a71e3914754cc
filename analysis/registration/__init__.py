"""How far one band lies from another, how to bring it back, and how large a pixel is."""

from bandrig.analysis.registration.alignment import Alignment
from bandrig.analysis.registration.known import Known
from bandrig.analysis.registration.measure import Measurement, measure_alignment, measure_near
from bandrig.analysis.registration.pixel_size import pixel_size_um, store_pixel_size
from bandrig.analysis.registration.placing import Placed, Placer
from bandrig.analysis.registration.resample import align, align_flags, align_layers, align_noise, displace

__all__ = [
    "Alignment",
    "Known",
    "Measurement",
    "Placed",
    "Placer",
    "align",
    "align_flags",
    "align_layers",
    "align_noise",
    "displace",
    "measure_alignment",
    "measure_near",
    "pixel_size_um",
    "store_pixel_size",
]
