"""Wheels, tunable filters, lights and shutters on serial ports."""
