from .cma_mae import CmaMae as CmaMae
from .emitter import Emitter as Emitter
from .emitter import Offspring as Offspring
from .strategy import EvolutionStrategy as EvolutionStrategy
from .variation import Gaussian as Gaussian
from .variation import IsoLine as IsoLine
from .variation import Variation as Variation
