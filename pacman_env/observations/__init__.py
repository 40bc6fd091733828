"""The observation types of the environments and of Python agents: sensors, flat vectors, grid planes and pixels."""
