# A GenICam camera behind a Thorlabs FW102C wheel, with a Schott KL 2500 LED cold light.
# Set the two ports (`bandrig doctor` lists them) and the filters, then run `bandrig doctor` on this file.
# With no hardware, add --rehearse to `bandrig doctor` or `bandrig acquire`.
name: fw102c-schott
filters_in: camera

camera:
  driver: genicam
  # cti: /opt/pylon/lib/gentlproducer/gtl/ProducerU3V.cti    # needed only if GENICAM_GENTL64_PATH does not lead to it
  # serial: "40012345"          # needed only with several cameras
  gain_db: 0
  # width: 2048                 # the whole sensor, unless a region is given
  # height: 2048

wheel:
  driver: thorlabs-fw102c
  port: /dev/ttyUSB0            # COM3 on Windows; usb:SERIAL stays the same when it is plugged in again
  slots: 6

light:
  driver: schott-kl2500
  port: /dev/ttyUSB1
  level_percent: 60
  spectrum: white-led

frames: 16
bands:
  - {name: "450", slot: 1, centre_nm: 450, fwhm_nm: 40}
  - {name: "500", slot: 2, centre_nm: 500, fwhm_nm: 40}
  - {name: "550", slot: 3, centre_nm: 550, fwhm_nm: 40}
  - {name: "600", slot: 4, centre_nm: 600, fwhm_nm: 40}
  - {name: "650", slot: 5, centre_nm: 650, fwhm_nm: 40}
  - {name: "700", slot: 6, centre_nm: 700, fwhm_nm: 40}
