# A home-made ring of LEDs on an Arduino, and no wheel: each band is one colour of LED.
# Change the commands to those that your board's program takes.
name: led-ring
filters_in: illumination

camera: {driver: genicam}

light:
  driver: led-ring
  port: /dev/ttyACM0            # COM3 on Windows
  baud: 115200
  leds: {blue: 0, green: 1, amber: 2, red: 3}     # a band's `channel`, and what is sent for it
  on_command: "LED {channel} {level}"             # the level goes from 0 to 255
  off_command: "OFF"
  reply: "OK"

frames: 16
bands:                          # the widths are rough; `transmittance: FILE` gives an LED's measured spectrum
  - {name: blue, channel: blue, centre_nm: 465, fwhm_nm: 22}
  - {name: green, channel: green, centre_nm: 525, fwhm_nm: 34}
  - {name: amber, channel: amber, centre_nm: 592, fwhm_nm: 16}
  - {name: red, channel: red, centre_nm: 630, fwhm_nm: 18}
