"""Leicht and Newman's modularity of a small directed graph, by recursive spectral bisection, with no allocation."""

import math
from typing import Annotated, Any

from pacman_env.compiled.jit import inlined, outlined
from pacman_env.compiled.records import F64, U8, Record, Table

MAX_NODES = 24
_EPSILON = 1e-9
_TOLERANCE = 1e-7  # of the Lanczos iteration and of Newton's method


class Workspace(Record):
    """The input graph, and the buffers of `compute_modularity`."""

    adjacency: Annotated[Table[U8], MAX_NODES, MAX_NODES]  # the input: 1 where the row links to the column
    modularity_matrix: Annotated[Table[F64], MAX_NODES, MAX_NODES]  # links in either direction, minus the expected
    community_matrix: Annotated[Table[F64], MAX_NODES, MAX_NODES]  # its generalization to the community being split
    basis: Annotated[Table[F64], MAX_NODES + 1, MAX_NODES]  # the Lanczos vectors
    diagonal: Annotated[Table[F64], MAX_NODES]  # of the tridiagonal matrix
    off_diagonal: Annotated[Table[F64], MAX_NODES]
    inverse_pivots: Annotated[Table[F64], MAX_NODES]
    eigenvector: Annotated[Table[F64], MAX_NODES]  # of the tridiagonal matrix
    signs: Annotated[Table[F64], MAX_NODES]  # the side of the bisection for each node of the community
    out_degrees: Annotated[Table[F64], MAX_NODES]
    in_degrees: Annotated[Table[F64], MAX_NODES]
    nodes: Annotated[Table[U8], MAX_NODES]  # the nodes that have a link; each community is a contiguous slice
    community_ends: Annotated[Table[U8], MAX_NODES]  # a stack of the ends of the slices that may still be split


@outlined
def compute_modularity(workspace: Workspace, node_count: int) -> float:
    """Partition a directed graph into communities, and return the modularity Q of that partition.

    Args:
        workspace: The graph in `adjacency`. All other fields are overwritten.
        node_count: The number of nodes, at most `MAX_NODES`.

    Returns:
        Q, which is 0 for a graph without links.
    """
    link_count, linked_node_count = _compute_modularity_matrix(workspace, node_count)
    if link_count == 0:
        return 0.0
    total_gain = 0.0
    start = 0
    workspace.community_ends[0] = linked_node_count
    stack_size = 1
    while stack_size:
        end = int(workspace.community_ends[stack_size - 1])
        gain = _find_bisection(workspace, start, end - start) if end - start > 1 else 0.0
        if gain > _EPSILON:
            total_gain += gain
            workspace.community_ends[stack_size] = _partition_nodes(workspace, start, end)
            stack_size += 1
        else:
            start = end
            stack_size -= 1
    return total_gain / (4 * link_count)


@inlined
def _compute_modularity_matrix(workspace: Workspace, node_count: int) -> tuple[float, int]:
    """Fill the degrees, `nodes` and `modularity_matrix`. Return the numbers of links and of linked nodes."""
    link_count = 0.0
    linked_node_count = 0
    for node in range(node_count):
        out_degree = 0
        in_degree = 0
        for other in range(node_count):
            out_degree += workspace.adjacency[node, other]
            in_degree += workspace.adjacency[other, node]
        workspace.out_degrees[node] = out_degree
        workspace.in_degrees[node] = in_degree
        link_count += out_degree
        if out_degree + in_degree:
            workspace.nodes[linked_node_count] = node
            linked_node_count += 1
    for i in range(node_count):
        for j in range(node_count):
            forward_product = workspace.out_degrees[i] * workspace.in_degrees[j]
            backward_product = workspace.out_degrees[j] * workspace.in_degrees[i]
            expected = (forward_product + backward_product) * (1 / max(link_count, 1))
            workspace.modularity_matrix[i, j] = workspace.adjacency[i, j] + workspace.adjacency[j, i] - expected
    return link_count, linked_node_count


@inlined
def _find_bisection(workspace: Workspace, start: int, size: int) -> float:
    """Set `signs` from the leading eigenvector of a community. Return the gain in Q, times 4 times the link count."""
    for i in range(size):
        row_sum = 0.0
        for j in range(size):
            entry = workspace.modularity_matrix[workspace.nodes[start + i], workspace.nodes[start + j]]
            workspace.community_matrix[i, j] = entry
            row_sum += entry
        workspace.community_matrix[i, i] -= row_sum
    basis_size = _run_lanczos(workspace, size)
    _compute_leading_eigenvector(workspace, basis_size)
    for i in range(size):
        workspace.signs[i] = 0
    for step in range(basis_size):
        _add_scaled(workspace.signs, workspace.eigenvector[step], workspace.basis[step], size)
    for i in range(size):
        workspace.signs[i] = 1 if workspace.signs[i] > 0 else -1
    gain = 0.0
    for i in range(size):
        gain += workspace.signs[i] * _compute_dot(workspace.community_matrix[i], workspace.signs, size)
    return gain


@inlined
def _run_lanczos(workspace: Workspace, size: int) -> int:
    """Reduce `community_matrix` to a tridiagonal matrix in the orthonormal `basis`, and return that matrix's size."""
    for i in range(size):
        workspace.basis[0, i] = (0.618034 * (i + 1) ** 2) % 1 - 0.4  # any start vector without symmetry
    _normalize(workspace.basis[0], size)
    for step in range(size):
        next_vector: Any = workspace.basis[step + 1]
        for i in range(size):
            next_vector[i] = _compute_dot(workspace.community_matrix[i], workspace.basis[step], size)
        workspace.diagonal[step] = _compute_dot(next_vector, workspace.basis[step], size)
        for previous_step in range(step, -1, -1):  # full reorthogonalization
            projection = _compute_dot(next_vector, workspace.basis[previous_step], size)
            _add_scaled(next_vector, -projection, workspace.basis[previous_step], size)
        workspace.off_diagonal[step] = _normalize(next_vector, size)
        if workspace.off_diagonal[step] < _TOLERANCE:
            return step + 1
    return size


@inlined
def _compute_leading_eigenvector(workspace: Workspace, size: int) -> None:
    """Find the largest eigenvalue by Newton's method from above, then `eigenvector` by inverse iteration."""
    shift = 0.0
    for i in range(size):  # Gershgorin's upper bound
        previous_entry = workspace.off_diagonal[i - 1] if i else 0
        shift = max(shift, workspace.diagonal[i] + workspace.off_diagonal[i] + previous_entry)
    shift += 1e-6
    newton_step = _factor_shifted_matrix(workspace, size, shift)
    while newton_step > _TOLERANCE:
        shift -= 0.999 * newton_step  # the shift stays above the eigenvalue, so every pivot is positive
        newton_step = _factor_shifted_matrix(workspace, size, shift)
    for i in range(size):
        workspace.eigenvector[i] = 1
    for _ in range(2):
        for i in range(1, size):  # forward substitution
            coupling = workspace.off_diagonal[i - 1] * workspace.eigenvector[i - 1]
            workspace.eigenvector[i] += coupling * workspace.inverse_pivots[i - 1]
        workspace.eigenvector[size - 1] *= workspace.inverse_pivots[size - 1]
        for i in range(size - 2, -1, -1):  # back substitution
            coupling = workspace.off_diagonal[i] * workspace.eigenvector[i + 1]
            workspace.eigenvector[i] = (workspace.eigenvector[i] + coupling) * workspace.inverse_pivots[i]


@inlined
def _factor_shifted_matrix(workspace: Workspace, size: int, shift: float) -> float:
    """Store the inverse pivots of (shift * I - tridiagonal matrix), and return the Newton step on its determinant."""
    inverse_pivot = 0.0
    pivot_derivative = 0.0
    log_determinant_derivative = 0.0
    for i in range(size):
        coupling = workspace.off_diagonal[i - 1] ** 2 if i else 0.0
        pivot_derivative = 1 + coupling * pivot_derivative * inverse_pivot * inverse_pivot
        inverse_pivot = 1 / (shift - workspace.diagonal[i] - coupling * inverse_pivot)
        workspace.inverse_pivots[i] = inverse_pivot
        log_determinant_derivative += pivot_derivative * inverse_pivot
    return 1 / log_determinant_derivative


@inlined
def _partition_nodes(workspace: Workspace, start: int, end: int) -> int:
    """Move the nodes with a positive sign to the front of `nodes[start:end]`, and return the index after them."""
    boundary = start
    for index in range(start, end):
        if workspace.signs[index - start] > 0:
            workspace.nodes[index], workspace.nodes[boundary] = workspace.nodes[boundary], workspace.nodes[index]
            boundary += 1
    return boundary


# The vector arguments below are tables or rows of a matrix; `Table` cannot express the type of a row.


@inlined
def _compute_dot(first: Any, second: Any, size: int) -> float:
    total = 0.0
    for index in range(size):
        total += first[index] * second[index]
    return total


@inlined
def _add_scaled(target: Any, factor: float, source: Any, size: int) -> None:
    for index in range(size):
        target[index] += factor * source[index]


@inlined
def _normalize(vector: Any, size: int) -> float:
    """Scale `vector` to unit length, and return its previous length."""
    length = math.sqrt(_compute_dot(vector, vector, size))
    factor = 1 / max(length, _EPSILON)
    for index in range(size):
        vector[index] *= factor
    return length
