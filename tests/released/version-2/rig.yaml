name: stereoscope
filters_in: illumination
camera: {driver: simulated, width: 32, height: 32, bit_depth: 12}
wheel: {driver: simulated}
light: {driver: simulated}
frames: 4
bands:
- {name: blue, slot: 1, centre_nm: 460, fwhm_nm: 10, peak: 0.7}
- {name: green, slot: 2, centre_nm: 540, fwhm_nm: 10, peak: 0.8}
- {name: red, slot: 3, centre_nm: 630, fwhm_nm: 10, peak: 0.5}
setup: {name: 7 mm field, pixel_size_um: 14}
simulation:
  scene: chinaware
  noise: sensor
  seed: 1
  realtime: false
  flaws:
    shift_px:
      red: [1, 0.5]
    hot_pixels: 3
references: {max_age_h: 1000000.0}
