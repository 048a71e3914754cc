"""Serial devices emulated byte by byte from their protocols. They share no code with the drivers that they test."""

from bandrig.simulation.emulators.base import FAULT_KINDS, Emulator, Fault
from bandrig.simulation.emulators.coolled import CoolLEDEmulator
from bandrig.simulation.emulators.schott import KL2500Emulator
from bandrig.simulation.emulators.server import serve, serve_pty
from bandrig.simulation.emulators.sutter import LambdaEmulator
from bandrig.simulation.emulators.thorlabs import FW102CEmulator, SC10Emulator
from bandrig.simulation.emulators.varispec import VariSpecEmulator

__all__ = [
    "FAULT_KINDS",
    "CoolLEDEmulator",
    "Emulator",
    "FW102CEmulator",
    "Fault",
    "KL2500Emulator",
    "LambdaEmulator",
    "SC10Emulator",
    "VariSpecEmulator",
    "serve",
    "serve_pty",
]
