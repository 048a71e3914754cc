"""What the references take from the rig's kept file and add to it: its usual whites, and its lens's veiling glare."""

import logging
from datetime import datetime

from bandrig.acquire.capture.recipes import BandRecipe
from bandrig.acquire.develop.checks.usual import AGED, usual_checks
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.store.kept import KeptBand, keep, kept_bands
from bandrig.acquire.store.records import ReferenceSet, UsualWhite
from bandrig.acquire.store.reference_store import ReferenceStore
from bandrig.analysis.quality.veil import veiling_in_trap

log = logging.getLogger(__name__)

TRAP_FRAMES = 8


def measure_veiling(engine: Engine, store: ReferenceStore, recipes: list[BandRecipe]) -> dict[int, float]:
    """By band, the share that a light trap on the white shows, if the rig file asks for that."""
    shares, names = {}, [band.name for band in engine.file.spec.bands]
    for recipe in recipes if engine.file.spec.setup.veiling_glare == "measure" else ():
        if engine.file.spec.bands[recipe.bands[0]].kind != "reflectance":
            continue
        lit = recipe.split(engine.take(recipe.shot("trap", frames=TRAP_FRAMES)).average)
        # The white's dark holds the room light that the tile reflects, and the trap does not.
        unlit = recipe.split(engine.take(recipe.dark("trap", TRAP_FRAMES)).average) if engine.lighting.automatic else {}
        for index, average in lit.items():
            dark, white, _ = store.images(index)
            trap = average.mean - (unlit[index].mean if unlit else dark)
            if (share := veiling_in_trap(trap, white - dark)) is None:
                log.warning("Band %s shows no light trap on the white, so its veil is not measured.", names[index])
            else:
                shares[index] = round(share, 5)
    return shares


def with_habits(engine: Engine, record: ReferenceSet, veiling: dict[int, float]) -> ReferenceSet:
    """These references with what the rig has kept. They are kept in turn, unless they depart from it."""
    now, given = record.conditions, engine.file.spec.setup.veiling_glare
    bands = []
    for index, (band, kept) in enumerate(zip(record.bands, kept_bands(engine.file.kept_path, now), strict=True)):
        usual = kept.white if kept.white and kept.white.settings == _settings(record, index) else None
        share = given if isinstance(given, float) else veiling.get(index, kept.veiling_glare)
        reflects = now.bands[index].kind == "reflectance"
        bands.append(band.model_copy(update={"usual": usual, "veiling": share} if reflects else {}))
    record = record.model_copy(update={"bands": tuple(bands)})
    as_usual = all(check.result not in ("warn", "fail") for check in usual_checks(record))
    _tell_of_ageing(record)

    def changed(index: int, kept: KeptBand) -> KeptBand:
        band, white = bands[index], kept.white
        if as_usual and (rate := band.white_rate) and now.bands[index].kind == "reflectance":
            rate, today = float(f"{rate:.4g}"), datetime.fromtimestamp(record.time_s).date().isoformat()
            fresh = UsualWhite(rate=rate, first_rate=rate, first_date=today, settings=_settings(record, index))
            white = band.usual.model_copy(update={"rate": rate}) if band.usual else fresh
        return kept.model_copy(update={"white": white, "veiling_glare": veiling.get(index, kept.veiling_glare)})

    keep(engine.file.kept_path, now, changed)
    return record


def _settings(record: ReferenceSet, index: int) -> str:
    """Those that change a white's level, and that the kept file does not go by already."""
    now = record.conditions
    return f"{now.full_scale} counts, gain {now.gain_db or 0:g} dB, level {now.bands[index].level_percent or 100:g}%"


def _tell_of_ageing(record: ReferenceSet) -> None:
    """It spoils no cube, so it is no finding."""
    shares = [
        (band.white_rate / band.usual.first_rate, band.usual) for band in record.bands if band.usual and band.white_rate
    ]
    if shares and (least := min(shares, key=lambda each: each[0]))[0] < AGED and max(s for s, _ in shares) < 1.1:
        log.warning(
            "The white has %.0f%% of its light of %s. The lamp may be ageing.", 100 * least[0], least[1].first_date
        )
