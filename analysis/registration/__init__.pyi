from .alignment import Alignment
from .known import Known
from .measure import Measurement, measure_alignment, measure_near
from .pixel_size import pixel_size_um, store_pixel_size
from .placing import Placed, Placer
from .resample import align, align_flags, align_layers, align_noise, displace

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
