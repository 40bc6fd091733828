from .domain import Images as Images
