"""From a rig file to its simulated bench."""

from typing import Any

from bandrig.acquire.rig.curves import beyond_range, blamed
from bandrig.acquire.rig.file import RigFile
from bandrig.acquire.rig.spec import SIMULATED, SceneSection
from bandrig.analysis.formats.cubes import open_cube
from bandrig.analysis.formats.spectra_files import read_spectra
from bandrig.analysis.spectral.builtin import REFLECTANCE_SETS
from bandrig.simulation.bench import Bench
from bandrig.simulation.camera import CameraSettings
from bandrig.simulation.chart import chart
from bandrig.simulation.chinaware import chinaware
from bandrig.simulation.cube_scene import CubeScene
from bandrig.simulation.materials import materials_of
from bandrig.simulation.saucer import saucer
from bandrig.simulation.scene import Painted, Scene
from bandrig.simulation.stage import DEPTH_PX, USUAL_PIXEL_UM, Stage

DEFAULT_SIDE_PX = 512


def camera_settings(rig: RigFile) -> CameraSettings:
    """The simulated camera's settings. In rehearsal it takes from the real camera's those that both have."""
    given = rig.spec.camera.model_extra or {}
    return CameraSettings(**{key: given[key] for key in CameraSettings.model_fields if given.get(key) is not None})


def simulated_camera(rig: RigFile) -> dict[str, Any]:
    """The keys to change in a rig's camera for a simulated one to stand in for it."""
    return {"driver": SIMULATED} | camera_settings(rig).model_dump(exclude_unset=True)


def build_bench(rig: RigFile) -> tuple[Bench, list[str]]:
    """The bench, and what the user should know about its scene."""
    spec, instrument = rig.spec, rig.instrument
    camera, bayer = camera_settings(rig), (spec.camera.bayer or "RGGB") if spec.camera.colour else None
    if bayer:
        halved = {key: max(size // 2, 1) for key in ("width", "height") if (size := getattr(camera, key))}
        camera = camera.model_copy(update=halved)
    with blamed(rig.source, "simulation.scene"):
        scene, shape = _scene(rig, spec.simulation.scene, camera)
    patch = spec.drift.white_patch.slices if spec.drift.white_patch else None
    pixel_um = spec.setup.pixel_size_um or USUAL_PIXEL_UM
    depth_um = spec.simulation.depth_of_field_um or DEPTH_PX * pixel_um
    stage = Stage(scene, shape, rig.optics.wavelength_nm, rig.white, patch, spec.simulation.seed, pixel_um, depth_um)
    bench = Bench(instrument, stage, spec.simulation.flaws, spec.simulation.realtime, bayer)
    with blamed(rig.source, "simulation.materials"):
        bench.materials = materials_of(scene, spec.simulation.materials)
    if spec.simulation.realtime and isinstance(scene, Painted):
        scene.cover()  # Now, or the painting would count as light on the object.
    if not spec.all_lights:
        bench.set_light({None: 100.0})
    note = beyond_range(rig.optics, (scene.wavelength_nm[0], scene.wavelength_nm[-1]), "The scene")
    return bench, [note] if note else []


def _scene(rig: RigFile, section: SceneSection, camera: CameraSettings) -> tuple[Scene, tuple[int, int]]:
    if section.cube:
        options = section.model_dump(include={"wavelength_nm", "variable", "band_axis"}, exclude_none=True)
        with open_cube(rig.folder / section.cube, **options) as cube:
            cube.require_usable()
            shape = camera.height or cube.shape[1], camera.width or cube.shape[2]
            return CubeScene(cube, *shape, section.scale), shape
    shape = camera.height or DEFAULT_SIDE_PX, camera.width or DEFAULT_SIDE_PX
    if section.saucer:
        return saucer(rig.spec.setup.pixel_size_um or USUAL_PIXEL_UM, rig.spec.simulation.seed), shape
    if section.chart:
        built_in = section.chart.split("#")[0] in REFLECTANCE_SETS
        patches = read_spectra(section.chart if built_in else rig.folder / section.chart, unit=section.unit)
        return chart(patches, *shape, section.grid), shape
    return chinaware(*shape, rig.spec.simulation.seed), shape
