# A cooled CCD through Micro-Manager, and a xenon arc lamp behind a Sutter Lambda wheel and shutter.
# It needs: pip install "bandrig[micromanager]". The lamp stays lit; the shutter keeps its light off the object.
name: ccd-lambda
filters_in: illumination

camera:
  driver: micromanager
  config: camera.cfg            # from Micro-Manager's Hardware Configuration Wizard, without the Lambda
  # adapters: C:/Program Files/Micro-Manager-2.0
  # properties: {ReadoutRate: 1MHz 16bit}     # any of the camera's, by their names in Micro-Manager

wheel:
  driver: sutter-lambda
  port: /dev/ttyUSB0            # COM3 on Windows. On its own USB socket, give both devices `baud: 128000`
  wheel: A
  speed: 3                      # up to 7, the slowest, for heavy filters

light:
  driver: sutter-lambda
  port: /dev/ttyUSB0            # the same controller
  shutter: A
  spectrum: xenon

frames: 16
bands:                          # slot 1 is the position that Sutter marks 0
  - {name: "460", slot: 1, centre_nm: 460, fwhm_nm: 10}
  - {name: "500", slot: 2, centre_nm: 500, fwhm_nm: 10}
  - {name: "540", slot: 3, centre_nm: 540, fwhm_nm: 10}
  - {name: "580", slot: 4, centre_nm: 580, fwhm_nm: 10}
  - {name: "630", slot: 5, centre_nm: 630, fwhm_nm: 10}
  - {name: "680", slot: 6, centre_nm: 680, fwhm_nm: 10}
