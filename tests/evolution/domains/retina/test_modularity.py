import pytest

from evolution.domains.retina.modularity import Workspace, compute_modularity
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import allocate


@kernel
def run_modularity_kernel(workspaces, node_count):
    return compute_modularity(workspaces[0], node_count)


@pytest.mark.parametrize(("bridges", "expected"), [([], 0.5), ([(0, 3)], 18 / 49)])
def test_modularity_of_two_cycles_matches_the_analytic_value(bridges, expected):
    workspaces = allocate(Workspace)
    for source, target in [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3), *bridges]:
        workspaces["adjacency"][0, source, target] = 1
    assert run_modularity_kernel(workspaces, 6) == pytest.approx(expected)
