"""The cell symbols of a maze drawing, and the size of a cell."""

CELL_UNITS = 4  # steps between the centers of adjacent cells

WALL = "#"
LAIR = "L"
EMPTY = "-"
PILL = "."
POWER_PILL = "O"
START = "P"
LAIR_EXIT = "G"
CORRIDOR = EMPTY + PILL + POWER_PILL + START + LAIR_EXIT
