"""Drawings of mazes, and slow reference implementations that search a maze's graph without its tables."""

from collections import deque
from functools import cache

from pacman_env.directions import OPPOSITE
from pacman_env.rules import CONTACT_DISTANCE

# Berkeley layouts. The pen has dead ends, open rooms and a sealed cell.
PEN_MAZE = """\
%%%%%%%%%%%%%
%o....%G  G%%
%.%%%.%%  %%%
%...........%
%.%%%%.%%%%.%%
%..% %P%%...%
%%%%%%%%%%%%%
"""
LINE_MAZE = "%%%%%%%%\n%P..o.G%\n%%%%%%%%\n"
LOOP_MAZE = "%%%%%%\n%P...%\n%.%%o%\n%...G%\n%%%%%%\n"
TREE_MAZE = "%%%%%%%%%\n%..%.%.o%\n%%.%.%.%%\n%P.....G%\n%%%%%%%%%\n"
OPEN_AREA_MAZE = "%%%%%%\n%P. .%\n%. ..%\n%o. G%\n%%%%%%\n"
MAZES_BY_TOPOLOGY = {"pen": PEN_MAZE, "line": LINE_MAZE, "loop": LOOP_MAZE, "tree": TREE_MAZE, "room": OPEN_AREA_MAZE}


def draw_lattice(block_count, pitch=3):
    """Return a square lattice of `block_count` blocks per side, with a corridor on every `pitch`-th line."""
    side = block_count * pitch + 1
    cells = [["." if x % pitch == 0 or y % pitch == 0 else "#" for x in range(side)] for y in range(side)]
    cells[0][0] = "P"
    cells[0][-1] = "o"
    cells[-1][-1] = "G"
    wall = "#" * side
    return "".join(f"#{row}#\n" for row in (wall, *map("".join, cells), wall))


def draw_open_area(column_count, row_count, symbol="."):
    """Return a Berkeley layout of one open room filled with `symbol`, with the start and the ghosts in its corners."""
    rows = [symbol * column_count] * row_count
    rows[0] = "P" + rows[0][1:-2] + "o."
    rows[-1] = "." + rows[-1][1:-1] + "G"
    wall = "%" * column_count
    return "".join(f"%{row}%\n" for row in (wall, *rows, wall))


def compute_depths(start, get_successors):
    """Return the depth of each state in a breadth-first search."""
    depths = {start: 0}
    queue = deque([start])
    while queue:
        state = queue.popleft()
        for successor in get_successors(state):
            if successor not in depths:
                depths[successor] = depths[state] + 1
                queue.append(successor)
    return depths


class MazeOracle:
    """Distances and sensor counts in one maze. A heading is a node and the move that led to it."""

    def __init__(self, graph):
        self.neighbors = {}
        for node, move, neighbor, _, _ in graph.get_edges().T.tolist():
            self.neighbors.setdefault(node, {})[move] = neighbor
        self.junctions = [node for node, moves in self.neighbors.items() if len(moves) > 2]
        self.get_next_headings = cache(self._get_next_headings)
        self.compute_path_distances = cache(self._compute_path_distances)
        self.compute_route_distances = cache(self._compute_route_distances)

    def _get_next_headings(self, heading):
        node, last_move = heading
        headings = [(neighbor, move) for move, neighbor in self.neighbors[node].items()]
        return [successor for successor in headings if successor[1] != OPPOSITE[last_move]] or headings

    def _compute_path_distances(self, origin):
        return compute_depths(origin, lambda node: self.neighbors[node].values())

    def _compute_route_distances(self, heading):
        """Return the steps to each node for a mover that reverses only at a dead end."""
        distances = {}
        for (node, _), depth in compute_depths(heading, self.get_next_headings).items():
            distances.setdefault(node, depth)
        return distances

    def compute_steps(self, node, move):
        """Return the route distances of a mover that leaves `node` by `move`."""
        distances = self.compute_route_distances((self.neighbors[node][move], move))
        return {target: distance + 1 for target, distance in distances.items()}

    def count_max_ahead(self, node, move, targets, *, counts_repeats=False):
        """Return the maximum number of `targets` on any route of 30 steps."""
        routes = {((self.neighbors[node][move], move), ())}
        for _ in range(30):
            routes = {
                (successor, (*passed, heading[0]) if heading[0] in targets else passed)
                for heading, passed in routes
                for successor in self.get_next_headings(heading)
            }
        return max(len(passed if counts_repeats else set(passed)) for _, passed in routes)

    def find_safe_junctions(self, node, move, threats, lair_exit, lair_time):
        """Return the steps to each junction that Ms. Pac-Man reaches before the `threats` and the ghosts in the lair.

        `threats` are headings, none on a junction or behind Ms. Pac-Man in the same corridor.
        """
        steps = self.compute_steps(node, move)
        headings = compute_depths((self.neighbors[node][move], move), self.get_next_headings)
        safe = {}
        for junction in self.junctions:
            threat_times = [self.compute_route_distances(threat)[junction] for threat in threats]
            threat_times.append(lair_time + self.compute_path_distances(lair_exit)[junction])
            is_blocked = False
            for ghost_node, ghost_move in threats:
                back = OPPOSITE[ghost_move]
                # The ghost blocks a shortest route to the junction that meets it head on.
                head_on_steps = headings.get((self.neighbors[ghost_node][back], back), 10**6)
                beyond_steps = self.compute_steps(ghost_node, back)[junction]
                is_blocked |= head_on_steps + beyond_steps <= steps[junction]
            if not is_blocked and steps[junction] + CONTACT_DISTANCE < min(threat_times):
                safe[junction] = steps[junction]
        return safe
