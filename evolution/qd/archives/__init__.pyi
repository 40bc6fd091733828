from .archive import Archive as Archive
from .cvt import CvtArchive as CvtArchive
from .grid import EveryCellArchive as EveryCellArchive
from .grid import GridArchive as GridArchive
