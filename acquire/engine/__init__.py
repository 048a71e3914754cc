"""The only code that works the devices: it takes shots, meters, and keeps the light safe."""
