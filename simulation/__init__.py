"""The simulated rig, the serial emulators and the design tools."""
