from .occupancy import Occupancy as Occupancy
from .occupancy import count_occupancy as count_occupancy
from .occupancy import heat_map as heat_map
from .video import export_replay as export_replay
from .viewer import Viewer as Viewer
