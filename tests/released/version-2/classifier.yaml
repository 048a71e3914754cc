format_version: 2
kind: classifier
labels: [1, 2, 3]
names: [a, b, c]
method: linear discriminants shrunk by 0.2
neighbours: false
split: [a, b, c]
brightness: [0.1479690575590816, 4.2923430678601875]
signature:
  names: [blue, green, red]
  wavelength_nm: [460.0, 540.0, 630.0]
  fwhm_nm: [10.0, 10.0, 10.0]
  quantity: reflectance
bands: [1, 2, 3]
pretreatment:
- {name: unit-length}
provenance:
  version: 0.1.0
  verdict: warn
  simulated: [camera, wheel, light]
  history: ['2027-01-04T16:56:57+00:00 classify, bandrig 0.1.0']
confusion:
- [5, 0, 0]
- [0, 5, 0]
- [0, 0, 5]
owners: [0, 1, 2]
centres:
- [0.3297445217708648, 0.36774971394944006, 0.8588279263992001]
- [0.5664101033154522, 0.5762545047567528, 0.5885106969299201]
- [0.2015962247169866, 0.541354548221778, 0.8162316172708911]
weights:
- [25.267305064791994, -11.737898377532716, 34.79437655538052]
- [112.81590581076513, -72.3674439931211, -65.18747427923587]
- [-138.08321087555714, 84.10534237065394, 30.39309772385549]
offsets: [-31.79238623715459, 29.950142615788867, -28.27454097438395]
reach: [0.3941731883814378, 0.13846630148619252, 0.13846630148619252]
checksum: crc32 eec1225d
