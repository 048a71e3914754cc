"""ASHLAR on TIFF or PNG tiles, for bench_relief.py: `ashlar_peer.py POSITIONS.csv OUT.ome.tif`, in its own environment.

Its own reader would start Bio-Formats, so the tiles are read as directly as we read them. It writes no pyramid.
"""

import csv
import sys
import time
from pathlib import Path

import numpy as np
import skimage.io
import tifffile
from ashlar import reg

table = Path(sys.argv[1])
rows = list(csv.DictReader(table.read_text().splitlines()))


def read(index, band=None):
    path = table.parent / rows[index]["name"]
    return tifffile.imread(path, key=band) if path.suffix == ".tif" else skimage.io.imread(path)


class Metadata(reg.Metadata):
    first = read(0)
    _num_images, num_channels = len(rows), len(first) if first.ndim == 3 else 1
    pixel_size, pixel_dtype = 1.0, first.dtype

    def tile_position(self, index):
        return np.array([float(rows[index][key]) for key in "yx"])

    def tile_size(self, index):
        return np.array(self.first.shape[-2:])


class Reader(reg.Reader):
    metadata, path = Metadata(), ""

    def read(self, series, c):
        return read(series, c)


started = time.perf_counter()
aligner = reg.EdgeAligner(Reader(), max_shift=30, do_make_thumbnail=False)
aligner.run()
mosaic = reg.Mosaic(aligner, aligner.mosaic_shape)
with tifffile.TiffWriter(sys.argv[2], bigtiff=True) as file:
    for channel in mosaic.channels:
        file.write(mosaic.assemble_channel(channel), contiguous=True)
np.save(Path(sys.argv[2]).with_name("ashlar.npy"), aligner.positions)
print(time.perf_counter() - started)
