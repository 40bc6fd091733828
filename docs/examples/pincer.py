def act(view):
    """Two ghosts chase Ms. Pac-Man, and two target a node 20 steps ahead. An edible ghost flees."""
    node_ahead = view.node
    for _ in range(20):
        if view.last_move in view.moves(node_ahead):
            node_ahead = view.neighbour(node_ahead, view.last_move)
    actions = []
    for index, ghost in enumerate(view.ghosts):
        target = node_ahead if index % 2 else view.node
        distances = {move: view.distance(view.neighbour(ghost.node, move), target) for move in view.ghost_moves(index)}
        select = max if ghost.is_edible else min
        actions.append(select(distances, key=distances.get, default=None))
    return actions
