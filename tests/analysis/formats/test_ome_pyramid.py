import numpy as np
import ome_types
import tifffile

import bandrig


def test_a_large_cube_is_a_tiled_pyramid_that_opens_whole(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "large.ome.tif"
    data, flags = rng.random((2, 515, 4101), np.float32), np.zeros((2, 515, 4101), np.uint8)
    flags[1, 514, 4100] = 4
    bandrig.save_cube(bandrig.Cube(data, [500, 600], pixel_size_um=14, flags=flags, height_um=data[0]), path)
    with tifffile.TiffFile(path) as file:
        levels, of_flags = file.series[0].levels, file.series[1].levels
        assert [level.shape[-1] for level in levels] == [4101, 2051, 1026, 513, 257] and levels[0].keyframe.is_tiled
        assert np.allclose(
            levels[2].asarray()[:, :128, :1025], data[:, :512, :4100].reshape(2, 128, 4, -1, 4).mean((2, 4))
        )
        assert of_flags[-1].asarray()[1, -1, -1] == of_flags[-1].asarray().sum() == 4
        assert ome_types.from_xml(file.ome_metadata, validate=True).images[0].pixels.physical_size_x == 14
    with bandrig.open_cube(path) as cube:
        assert np.array_equal(cube.data[:], data) and np.array_equal(cube.flags[:], flags)
        assert np.array_equal(cube.height_um[:], data[0]) and list(cube.wavelength_nm) == [500, 600]
