"""Serial devices emulated byte by byte from their protocols. They share no code with the drivers that they test."""

from bandrig.simulation.emulators.asi import MS2000Emulator
from bandrig.simulation.emulators.base import FAULT_KINDS, Emulator, Fault
from bandrig.simulation.emulators.coolled import CoolLEDEmulator
from bandrig.simulation.emulators.grbl import GRBLEmulator
from bandrig.simulation.emulators.led_ring import LEDRingEmulator
from bandrig.simulation.emulators.motors import MotionEmulator
from bandrig.simulation.emulators.prior import ProScanEmulator
from bandrig.simulation.emulators.schott import KL2500Emulator
from bandrig.simulation.emulators.server import serve, serve_pty
from bandrig.simulation.emulators.sutter import LambdaEmulator
from bandrig.simulation.emulators.thorlabs import FW102CEmulator, SC10Emulator
from bandrig.simulation.emulators.varispec import VariSpecEmulator
from bandrig.simulation.emulators.zaber import ZaberEmulator

__all__ = [
    "FAULT_KINDS",
    "CoolLEDEmulator",
    "Emulator",
    "FW102CEmulator",
    "Fault",
    "GRBLEmulator",
    "KL2500Emulator",
    "LEDRingEmulator",
    "LambdaEmulator",
    "MS2000Emulator",
    "MotionEmulator",
    "ProScanEmulator",
    "SC10Emulator",
    "VariSpecEmulator",
    "ZaberEmulator",
    "serve",
    "serve_pty",
]
