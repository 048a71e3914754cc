# The least that makes a cube: a GenICam camera, and filters and a lamp that are worked by hand when prompted.
name: manual
filters_in: camera

camera: {driver: genicam, gain_db: 0}
wheel: {driver: manual}
light: {driver: manual, spectrum: halogen}

frames: 16
bands:
  - {name: blue, slot: 1, centre_nm: 450, fwhm_nm: 40}
  - {name: green, slot: 2, centre_nm: 550, fwhm_nm: 40}
  - {name: red, slot: 3, centre_nm: 650, fwhm_nm: 40}
  - {name: infrared, slot: 4, centre_nm: 850, fwhm_nm: 40}
