"""A second bench. It shares no code with `simulation/`, and enters as plug-in drivers, an operator and a clock."""
