from .grid import Study as Study
from .grid import load_study as load_study
from .grid import make_study as make_study
from .grid import saved_study as saved_study
from .report import StudyReport as StudyReport
from .report import write_report as write_report
from .runner import StudyResult as StudyResult
from .runner import run_study as run_study
