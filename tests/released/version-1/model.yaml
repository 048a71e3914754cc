format_version: 1
kind: regression model
label: PLS 3
rmsecv: 3.4502261164831626e-08
y_kind: continuous
levels: []
signature:
  names: [blue, green, red]
  wavelength_nm: [460.0, 540.0, 630.0]
  fwhm_nm: [10.0, 10.0, 10.0]
  quantity: reflectance
bands: [1, 2, 3]
coefficients:
- [2.0000000500534205, -1.5739518424706667e-08, 1.0000000041471904]
intercept: [-5.973527894553854e-09]
