"""Agents and ghost teams that users write in Python, and Stable-Baselines3 models."""
