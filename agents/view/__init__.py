"""Agents in the window and in videos: controllers, and overlays that show the inputs and outputs of a policy."""
