"""The length and the label of a scale bar."""

import math


def scale_bar(room_px: float, pixel_size_um: float | None) -> tuple[float, str]:
    """The longest round length within `room_px` image pixels, in pixels, and its label.

    Without a pixel size the bar counts pixels, and so claims no length on the object.
    """
    room = room_px * pixel_size_um if pixel_size_um else max(room_px, 1)
    decade = 10.0 ** math.floor(math.log10(room))
    length = max((step * decade for step in (2, 5) if step * decade <= room), default=decade)
    if not pixel_size_um:
        return length, f"{length:g} px"
    return length / pixel_size_um, f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
