"""Cameras, wheels and shutters from a Micro-Manager configuration. They need the `micromanager` extra."""
