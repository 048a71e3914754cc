# Replays the frames that were recorded with capture.h5.
name: stereoscope
filters_in: illumination
camera: {driver: replay, file: capture.frames.h5}
wheel: {driver: replay}
light: {driver: replay}
frames: 4
bands:
- {slot: 1, name: blue, centre_nm: 460, fwhm_nm: 10, peak: 0.7}
- {slot: 2, name: green, centre_nm: 540, fwhm_nm: 10, peak: 0.8}
- {slot: 3, name: red, centre_nm: 630, fwhm_nm: 10, peak: 0.5}
setup: {name: 7 mm field, pixel_size_um: 14}
references: {max_age_h: 1000000.0}
