# Eight LEDs and no wheel: each band is one channel of the light.
name: led
filters_in: illumination

camera: {driver: simulated, width: 512, height: 512, bit_depth: 12}

light:
  driver: simulated
  channels:                     # each LED's spectrum: a centre and width, or a file
    A: {centre_nm: 420, fwhm_nm: 16}
    B: {centre_nm: 460, fwhm_nm: 20}
    C: {centre_nm: 500, fwhm_nm: 28}
    D: {centre_nm: 530, fwhm_nm: 34}
    E: {centre_nm: 595, fwhm_nm: 16}
    F: {centre_nm: 635, fwhm_nm: 18}
    G: {centre_nm: 680, fwhm_nm: 22}
    H: {centre_nm: 740, fwhm_nm: 28}

frames: 16
bands:
  - {name: violet, channel: A, level_percent: 5}
  - {name: blue, channel: B, level_percent: 5}
  - {name: cyan, channel: C, level_percent: 5}
  - {name: green, channel: D, level_percent: 5}
  - {name: amber, channel: E, level_percent: 5}
  - {name: red, channel: F, level_percent: 5}
  - {name: deep red, channel: G, level_percent: 5}
  - {name: far red, channel: H, level_percent: 5}

setup: {name: 7 mm field, pixel_size_um: 14}

simulation:
  scene: chinaware
  noise: sensor
  seed: 1
