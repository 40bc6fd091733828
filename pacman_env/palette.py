"""The game's RGB colors, shared by the window and the pixel observations."""

Color = tuple[int, int, int]

BACKGROUND = (8, 8, 18)
WALLS = ((255, 138, 128), (80, 190, 255), (240, 160, 80), (130, 120, 255))
WALL_FILLS = ((66, 28, 36), (16, 44, 72), (62, 38, 20), (32, 28, 80))
PILL = (255, 226, 190)
PACMAN = (255, 222, 40)
GHOSTS = ((255, 56, 56), (255, 160, 224), (64, 232, 240), (255, 168, 64))
EDIBLE = (56, 80, 255)
BLINKING = (240, 240, 255)
BLINK_TICKS = 48  # the remaining edible time at which a ghost starts to blink
TEXT = (232, 232, 240)
FAINT_TEXT = (146, 148, 172)
PANEL = (20, 20, 36)
DIVIDER = (52, 54, 80)
POSITIVE = (255, 176, 64)  # for weights and activations
NEGATIVE = (80, 160, 255)
MODULES = (
    (70, 220, 130),
    (255, 80, 220),
    (90, 170, 255),
    (255, 200, 70),
    (180, 130, 255),
    (255, 120, 90),
    (60, 230, 230),
    (225, 225, 235),
)


def get_module_color(module: int) -> Color:
    """Return the color of the network module with index `module`, which is the same in every figure."""
    return MODULES[module % len(MODULES)]
