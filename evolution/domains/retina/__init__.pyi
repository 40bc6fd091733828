from .domain import Retina as Retina
