# A VariSpec tunable filter on a GenICam camera, and a halogen lamp behind a Thorlabs SC10 shutter.
name: varispec-sc10
filters_in: camera

camera: {driver: genicam, gain_db: 0}

wheel:
  driver: varispec
  port: /dev/ttyUSB0            # COM3 on Windows
  settle_ms: 150                # 50 suits a recent visible filter; an old or cold one needs 300

light:
  driver: thorlabs-sc10
  port: /dev/ttyUSB1
  spectrum: halogen

frames: 8
bands:
  - {name: "440", tune_nm: 440, fwhm_nm: 10}
  - {name: "470", tune_nm: 470, fwhm_nm: 10}
  - {name: "500", tune_nm: 500, fwhm_nm: 10}
  - {name: "530", tune_nm: 530, fwhm_nm: 10}
  - {name: "560", tune_nm: 560, fwhm_nm: 10}
  - {name: "590", tune_nm: 590, fwhm_nm: 10}
  - {name: "620", tune_nm: 620, fwhm_nm: 10}
  - {name: "650", tune_nm: 650, fwhm_nm: 10}
  - {name: "680", tune_nm: 680, fwhm_nm: 10}
  - {name: "710", tune_nm: 710, fwhm_nm: 10}
