"""Rig files: their keys, reading and writing them, their curves, and the devices that they name."""
