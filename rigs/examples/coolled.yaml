# A CoolLED pE-4000 and no wheel: each band is one LED, named by its wavelength.
# On a pE-300 the channels are A, B and C.
name: coolled
filters_in: illumination

camera: {driver: genicam, gain_db: 0}

light:
  driver: coolled-pe
  port: /dev/ttyACM0            # COM3 on Windows

frames: 16
bands:                          # the widths are rough; `transmittance: FILE` gives an LED's measured spectrum
  - {name: violet, channel: "435", level_percent: 10, centre_nm: 435, fwhm_nm: 16}
  - {name: blue, channel: "470", level_percent: 10, centre_nm: 470, fwhm_nm: 22}
  - {name: cyan, channel: "500", level_percent: 10, centre_nm: 500, fwhm_nm: 28}
  - {name: green, channel: "525", level_percent: 10, centre_nm: 525, fwhm_nm: 34}
  - {name: amber, channel: "595", level_percent: 10, centre_nm: 595, fwhm_nm: 16}
  - {name: red, channel: "635", level_percent: 10, centre_nm: 635, fwhm_nm: 18}
  - {name: deep red, channel: "660", level_percent: 10, centre_nm: 660, fwhm_nm: 20}
  - {name: far red, channel: "740", level_percent: 10, centre_nm: 740, fwhm_nm: 28}
