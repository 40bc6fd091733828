from .pictures import gallery as gallery
from .pictures import genome_figure as genome_figure
from .pictures import picture_of as picture_of
from .plots import heat_maps as heat_maps
from .plots import progress_curves as progress_curves
from .plots import ranked_scores as ranked_scores
from .run_report import write_report as write_report
