"""Internal utilities that know nothing of the game: files, errors, settings, seeds, plug-ins, workers and video."""
