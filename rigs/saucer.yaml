# The stereoscope with a focus drive and a stage, over a curved, glazed saucer that is wider than its field. Try:
#   bandrig acquire saucer -o saucer.h5 --stack auto --area-mm 20x15
name: saucer
filters_in: illumination

camera: {driver: simulated, width: 320, height: 240, bit_depth: 12}
wheel: {driver: simulated}
light: {driver: simulated, spectrum: xenon}

# `travel_um` is how far a drive may go from where you leave it. Real ones: prior, asi, zaber, grbl, micromanager, manual.
axes:
  focus: {driver: simulated, travel_um: [-1000, 1500]}
  x: {driver: simulated, travel_um: [-12000, 12000]}
  y: {driver: simulated, travel_um: [-12000, 12000]}

frames: 16

# A band without focus_offset_um has it measured on each object.
bands:
  - {name: "460", slot: 1, centre_nm: 460, fwhm_nm: 10, peak: 0.7}
  - {name: "500", slot: 2, centre_nm: 500, fwhm_nm: 10, peak: 0.7}
  - {name: "540", slot: 3, centre_nm: 540, fwhm_nm: 10, peak: 0.7}
  - {name: "580", slot: 4, centre_nm: 580, fwhm_nm: 10, peak: 0.7}
  - {name: "630", slot: 5, centre_nm: 630, fwhm_nm: 10, peak: 0.7}
  - {name: "680", slot: 6, centre_nm: 680, fwhm_nm: 10, peak: 0.2}

setup: {name: 9 mm field, pixel_size_um: 28}

simulation:
  scene: saucer
  seed: 1
  depth_of_field_um: 150        # the defocus that blurs by a pixel
  flaws:
    vignetting: 0.2
    focus_offset_um: {"500": -40, "540": -50, "580": -20, "630": 50, "680": 140}
    slide: [0, 0.1]             # a path that slants by 6°
    stage_angle_deg: 0.8
    stage_scale: [1.01, 0.995]
    backlash_um: 15
    stage_error_um: 4
