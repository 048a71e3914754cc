"""Rig files, opening a rig, and the capture run with its verdict."""
