"""The verdict. Checks see only frames and settings, as a real rig gives them; docs/verdict.md gives each limit."""
