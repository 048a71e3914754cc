"""The core: cubes, spectra, optics, file formats, correction and every analysis. It touches no device."""
