format_version: 2
kind: recipe
classes:
- name: class 1
  centre: [-0.29541860404136444, 0.7638847651995119, 0.502034434680728]
- name: class 2
  centre: [-6.192089484002426, -1.913189256182346, -1.093051328111423]
- name: class 3
  centre: [11.281478478228717, -1.1642651979874339, -1.0219195384023596]
model:
  signature:
    names: [blue, green, red]
    wavelength_nm: [460.0, 540.0, 630.0]
    fwhm_nm: [10.0, 10.0, 10.0]
    quantity: reflectance
  bands: [1, 2, 3]
  pretreatment:
  - {name: absorbance}
  - {name: smooth, window: 3}
  - name: mnf
    whitening: [30.778779, -22.53986, 23.07181, 1.6350137, -5.0598176, 36.521152]
  provenance:
    version: 0.1.0
    verdict: warn
    simulated: [camera, wheel, light]
    history: ['2027-01-04T16:56:56+00:00 segment, bandrig 0.1.0']
  mean: [7.7949290991246105, -2.9103065266046615, 7.766724856195931]
  scale: [1.0, 1.0, 1.0]
  total_variance: 34.20416007439372
  variance: [26.082743281384424, 6.22052273999007, 1.9008940530192313]
  loadings:
  - [0.8150918050942798, -0.5129754685813929, 0.26922391777449683]
  - [-0.13857097394559734, 0.278593317200402, 0.9503598522617865]
  - [0.5625152748574188, 0.8119371479646543, -0.15599561951255625]
  checksum: crc32 01deba7b
as_saved: crc32 cef1c52b
