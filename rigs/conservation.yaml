# A conservator's bench: true colour, infrared, ultraviolet, luminescence, raking, polarised and transmitted light.
# Every device is simulated. docs/conservation.md explains each band, and docs/rig-file.md each key.
name: conservation
filters_in: camera

camera: {driver: simulated, width: 512, height: 512, bit_depth: 12}
wheel: {driver: simulated, slots: 8}
light: {driver: simulated, spectrum: halogen}
lights:
  uv: {driver: simulated, spectrum: {centre_nm: 365, fwhm_nm: 10, peak: 0.3}, budget_s: 60}
  side: {driver: simulated, spectrum: white-led}        # low on the left
  below: {driver: simulated, spectrum: white-led}       # a light box

frames: 8

bands:
  - {name: "450", slot: 1, centre_nm: 450, fwhm_nm: 40}
  - {name: "500", slot: 2, centre_nm: 500, fwhm_nm: 40}
  - {name: "550", slot: 3, centre_nm: 550, fwhm_nm: 40}
  - {name: "600", slot: 4, centre_nm: 600, fwhm_nm: 40}
  - {name: "650", slot: 5, centre_nm: 650, fwhm_nm: 40}
  - {name: "850", slot: 6, centre_nm: 850, fwhm_nm: 40}
  - {name: raking, raking: true, light: side, slot: 3, centre_nm: 550, fwhm_nm: 40}
  # Reflected ultraviolet. Its white also shows how strong and how even the light is that excites the glow.
  - {name: "365", light: uv, slot: 7, centre_nm: 365, fwhm_nm: 20}
  - {name: glow 450, kind: luminescence, light: uv, slot: 1, centre_nm: 450, fwhm_nm: 40, frames: 16}
  - {name: glow 550, kind: luminescence, light: uv, slot: 3, centre_nm: 550, fwhm_nm: 40, frames: 16}
  - {name: glow 600, kind: luminescence, light: uv, slot: 4, centre_nm: 600, fwhm_nm: 40, frames: 16}
  - {name: crossed, polarised: true, slot: 3, centre_nm: 550, fwhm_nm: 40, prompt: Put the crossed polarisers in.}
  - {name: through, kind: transmittance, light: below, slot: 3, centre_nm: 550, fwhm_nm: 40}

setup: {name: zoom 1}           # the one in use. Choose another with --setup, or in the window
setups:
  zoom 1: {pixel_size_um: 14}
  zoom 2: {pixel_size_um: 7}

simulation:
  scene: chinaware
  seed: 1
  # materials: {aubergine: {fade_s: 3000}}              # a colour that the light fades
  # flaws: {lamps: {uv: {uneven: 0.4, leak: 0.01}}}
