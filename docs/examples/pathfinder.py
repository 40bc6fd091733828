"""Take the shortest route to the best target, unless a threat can intercept it before the next junction."""

obs_type = "state"
MIN_LEAD = 4  # the steps by which Ms. Pac-Man must stay ahead of a threat; contact occurs at 2


def act(view):
    threat_indices = [index for index, ghost in enumerate(view.ghosts) if ghost.is_threat]
    target = choose_target(view, threat_indices)
    for move in sorted(view.legal_moves, key=lambda move: view.route_distance(move, target)):
        if compute_lead(view, threat_indices, move) > MIN_LEAD:
            return move
    return max(view.legal_moves, key=lambda move: compute_lead(view, threat_indices, move))


def choose_target(view, threat_indices):
    """Prefer a catchable ghost, then a power pill if two threats are near, then a pill."""
    catchable = [ghost.node for ghost in view.ghosts if ghost.edible_time > 1.3 * view.distance(view.node, ghost.node)]
    if catchable:
        return view.nearest(catchable)
    nearby_threat_count = sum(view.ghost_distance(index, view.node) < 40 for index in threat_indices)
    if nearby_threat_count >= 2 and view.power_pills:
        return view.nearest(view.power_pills)
    return view.nearest(view.pills or view.power_pills)


def compute_lead(view, threat_indices, move):
    """Return the minimum lead over the threats on the route to the next junction or power pill, in steps."""
    exits = view.junctions + view.power_pills or view.pills
    nearest_exit = min(exits, key=lambda node: view.route_distance(move, node))
    next_node = view.neighbour(view.node, move)
    lead = 999
    for node in [next_node, *view.path(next_node, nearest_exit)[::-3]]:
        distance = view.route_distance(move, node)
        for index in threat_indices:
            lead = min(lead, view.ghost_distance(index, node) - distance)
    return lead
