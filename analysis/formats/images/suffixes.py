"""The extensions of each cube format, apart from the readers so that only the one in use is imported."""

HDF5_SUFFIXES = (".h5", ".hdf5")
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk", ".qptiff")
WRITTEN_TIFF_SUFFIXES = TIFF_SUFFIXES[:5]
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm")
