"""Rendering and the window's event loop. Only `renderer` can be imported without pygame."""
