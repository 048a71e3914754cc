# The cheapest spectral rig: a colour camera and two broad filters. Each filter gives a blue, a green and a red band.
# `bandrig design filters --rig colour --count 2` chooses the filters for your own lamp, camera and materials.
name: colour
filters_in: camera

camera:
  driver: simulated             # or genicam, micromanager
  width: 1024                   # of the sensor. The cube has one pixel for each square of four
  height: 1024
  bit_depth: 12
  bayer: RGGB                   # a real camera states its own
  # sensitivities: {red: qe.csv#R, green: qe.csv#G, blue: qe.csv#B}    # without them, generic curves

wheel: {driver: simulated}      # or manual, for two filters that you change by hand
light: {driver: simulated, spectrum: D65}

common_filters:
  - {longpass_nm: 385, shortpass_nm: 720}     # the infrared cut, which also stops the ultraviolet

frames: 16
bands:
  - {name: cool, slot: 1, centre_nm: 450, fwhm_nm: 150}
  - {name: warm, slot: 2, centre_nm: 620, fwhm_nm: 150}

setup: {name: 7 mm field, pixel_size_um: 14}

simulation:
  scene: chinaware
  noise: sensor
  seed: 1
