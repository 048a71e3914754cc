# Everything through Micro-Manager, here on its demo devices: put your own configuration and labels in their place.
# The demo camera sees neither the wheel nor the shutter, so capture it with `--references none`.
name: micromanager-demo

camera:
  driver: micromanager
  config: MMConfig_demo.cfg     # beside this file, or in Micro-Manager's folder
  bit_depth: 12
  properties: {Mode: Noise}     # in this mode the demo camera's counts follow the exposure

# The demo wheel takes no time. For a real one that cannot say when it has arrived, `move_ms` is its longest move.
wheel: {driver: micromanager, config: MMConfig_demo.cfg, device: Emission, move_ms: 0}
light: {driver: micromanager, config: MMConfig_demo.cfg, device: White Light Shutter}

frames: 4
bands:                          # slot 1 is Micro-Manager's state 0
  - {name: blue, slot: 2, centre_nm: 460, fwhm_nm: 50}
  - {name: green, slot: 3, centre_nm: 535, fwhm_nm: 50}
  - {name: red, slot: 1, centre_nm: 620, fwhm_nm: 60}
