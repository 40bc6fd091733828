from .generator import generate_maze as generate_maze
from .graph import MazeGraph as MazeGraph
from .graph import maze_graph as maze_graph
from .grid import maze_name as maze_name
from .grid import maze_text as maze_text
