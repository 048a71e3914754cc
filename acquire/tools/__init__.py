"""Checking, measuring and emulating a rig, and inspecting its files."""
