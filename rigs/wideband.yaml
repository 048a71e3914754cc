# Wide-band imaging after Mohammadi, Nezamabadi, Berns and Taplin: six wide filters and an infrared cut, under D65.
# The paper does not publish its filters' curves, so these are Gaussians spread evenly over the visible.
name: wideband
filters_in: camera

camera: {driver: simulated, width: 512, height: 512, bit_depth: 12}
wheel: {driver: simulated}
light: {driver: simulated, spectrum: D65}

common_filters:
  - {longpass_nm: 385, shortpass_nm: 720}     # the infrared cut, which also stops the ultraviolet

frames: 16
bands:
  - {name: violet, slot: 1, centre_nm: 420, fwhm_nm: 70}
  - {name: blue, slot: 2, centre_nm: 472, fwhm_nm: 70}
  - {name: green, slot: 3, centre_nm: 524, fwhm_nm: 70}
  - {name: yellow, slot: 4, centre_nm: 576, fwhm_nm: 70}
  - {name: orange, slot: 5, centre_nm: 628, fwhm_nm: 70}
  - {name: red, slot: 6, centre_nm: 680, fwhm_nm: 70}

simulation:
  scene: chinaware              # or {chart: colorchecker}, to calibrate
  noise: paper                  # 2.5% of the count
  seed: 1
