# A stereoscope after Geladi, Swerts and Lindgren (1994): six interference filters between a xenon lamp and the object.
# Every device is simulated. Change a `driver` to use a real one; `bandrig doctor RIG` then checks it.
# Paths are relative to this file, and `file.csv#name` picks one curve of a file.
name: stereoscope
filters_in: illumination        # or camera

camera:
  driver: simulated             # or genicam, micromanager
  width: 512
  height: 512
  bit_depth: 12
  # sensitivity: qe.csv         # the data sheet's curve; without one, a generic silicon sensor
  # sensitivity_kind: qe        # or responsivity, for a curve in amperes a watt

wheel:
  driver: simulated             # or thorlabs-fw102c, sutter-lambda, varispec, micromanager, manual
  # port: /dev/ttyUSB0          # for a serial driver; COM3 on Windows

light:
  driver: simulated             # or schott-kl2500, coolled-pe, thorlabs-sc10, sutter-lambda, micromanager, manual
  spectrum: xenon               # or halogen, white-led, D65, a file

frames: 16                      # averaged for each band

# A band without exposure_ms is metered on the white. `transmittance: FILE` gives a measured curve.
bands:
  - {name: "460", slot: 1, centre_nm: 460, fwhm_nm: 10, peak: 0.7}
  - {name: "500", slot: 2, centre_nm: 500, fwhm_nm: 10, peak: 0.7}
  - {name: "540", slot: 3, centre_nm: 540, fwhm_nm: 10, peak: 0.7}
  - {name: "580", slot: 4, centre_nm: 580, fwhm_nm: 10, peak: 0.7}
  - {name: "630", slot: 5, centre_nm: 630, fwhm_nm: 10, peak: 0.7}
  - {name: "680", slot: 6, centre_nm: 680, fwhm_nm: 10, peak: 0.2}    # dim, as in the paper

setup:
  name: 7 mm field              # change it with the zoom or iris: stored references are tied to it
  pixel_size_um: 14             # `bandrig scale` works it out
  # registration: auto          # align the bands on each object, and ask for a target only if that fails

# references:
#   white: tile.csv             # the tile's certified curve, or one number
#   white_positions: 3          # so that its texture cancels
#   max_age_h: 8
# drift:
#   white_patch: {x: 0, y: 480, width: 32, height: 32}    # a piece of white that stays in the frame
# metering:
#   highlight: 2                # leave room for highlights twice as bright as the white
#   target_snr: 300             # choose the number of frames for this signal-to-noise ratio
# light_budget_s: 30            # the most light that one object may get

simulation:
  scene: chinaware              # or {chart: spectra.csv}, or {cube: any readable cube}
  noise: sensor                 # or paper, none
  seed: 1
  realtime: false
  # flaws: {vignetting: 0.3, drift: -0.03, hot_pixels: 40}
