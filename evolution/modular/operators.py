"""Load the objectives, mutations and selection that settings name.

Built-ins and plug-ins have the same signatures. A plug-in is wrapped when it is loaded: the wrapper names it in errors,
protects the run from changes to its arguments, and validates its result.
"""

import inspect
import operator
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from agents.engine.episode_stats import COUNT_COLUMNS
from agents.measures import Games, apply_game_function
from evolution.modular import selection, variation
from evolution.modular.genome import Genome, to_network
from evolution.modular.selection import Result, Selection
from evolution.modular.settings import MUTATIONS, CommonSettings
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, validate_choice, wrap_user_errors
from pacman_env.utils.plugins import import_stored_object, is_reference


class Operators:
    """The objectives, mutations and selection of a run.

    Each of the run's `parameters` is passed to every function that has a keyword argument of that name.

    Attributes:
        select: The selection.
        mutations: The mutations, in order.
        objective_parameters: The names of the parameters that an objective accepts.
        shared_parameters: The names of those that the selection or a mutation accepts.

    Raises:
        InputError: If a name is unknown, or a plug-in cannot be loaded or has the wrong signature.
    """

    def __init__(self, settings: CommonSettings) -> None:
        self._parameters = settings.parameter_values
        self.objective_parameters: set[str] = set()
        self.shared_parameters: set[str] = set()
        self._objectives = [self._load(_OBJECTIVE, name, self.objective_parameters) for name in settings.objectives]
        self.select: Selection = self._load(_SELECTION, settings.selection, self.shared_parameters)
        self.mutations = [self._load(_MUTATION, name, self.shared_parameters) for name in settings.mutations or ()]

    def compute_objectives(self, games: Games) -> Array:
        """Return the value of each objective in each of the `games`, with shape (objective_count, game_count)."""
        return np.array([objective(games) for objective in self._objectives], float)

    def _load(self, extension_point: _ExtensionPoint, name: str, accepted_names: set[str]) -> Callable[..., Any]:
        """Add the names of the parameters that the function accepts to `accepted_names`."""
        category, arguments, built_ins, wrapper = extension_point
        if not is_reference(name):
            return built_ins[validate_choice(name, built_ins, category)]
        function = import_stored_object(name)
        try:
            signature = inspect.signature(function)
            keyword_names = list(signature.parameters)[len(arguments) :]
            keywords = {key: value for key, value in self._parameters.items() if key in keyword_names}
            signature.bind(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            raise InputError(f"the {category} {name} must be a function of ({', '.join(arguments)}): {error}") from None
        accepted_names.update(keywords)
        return partial(wrapper, partial(function, **keywords), f"the {category} {name}")


def _call_objective(function: Callable[..., Any], label: str, games: Games) -> Array:
    return apply_game_function(function, games, label)


def _call_selection(
    function: Callable[..., Any], label: str, results: Sequence[Result], count: int, rng: random.Random
) -> list[int]:
    candidates = [result.copy() for result in results]
    argument = candidates.copy()
    with wrap_user_errors(label):
        indices = [operator.index(index) for index in function(argument, count, rng)]
    if list(map(id, argument)) != list(map(id, candidates)):
        raise InputError(
            f"{label} reordered or changed the list results, so its indices are ambiguous; "
            "sort the indices instead, as in sorted(range(len(results)), key=...)"
        )
    if len(indices) != count or len(set(indices) & set(range(len(results)))) != count:
        raise InputError(f"{label} must return {count} distinct indices below {len(results)}, not {indices!r:.60}")
    return indices


def _call_mutation(function: Callable[..., Any], label: str, genome: Genome, mutator: variation.Mutator) -> None:
    if genome.usage is not None:
        genome.usage = genome.usage.copy()  # a child shares the list with its parent
    with wrap_user_errors(label):
        returned = function(genome, mutator)
        if returned is not None and returned is not genome:
            raise InputError(f"it must modify genome in place and return None, not {returned!r:.60}")
        genome.links = [
            (operator.index(source), operator.index(target), float(weight)) for source, target, weight in genome.links
        ]
        genome.hidden = [operator.index(neuron) for neuron in genome.hidden]
        if len({link[:2] for link in genome.links}) < len(genome.links):
            raise InputError("genome.links has two links with the same source and target")
        reserved_ids = range(-2 * genome.modules, mutator.settings.input_count)
        if len(set(genome.hidden).difference(reserved_ids)) < len(genome.hidden):
            raise InputError("genome.hidden has an id that is already in use; call mutator.new_id() for a new one")
        to_network(genome, mutator.settings)


class _ExtensionPoint(NamedTuple):
    category: str
    arguments: tuple[str, ...]
    built_ins: Mapping[str, Callable[..., Any]]
    wrapper: Callable[..., Any]  # receives a plug-in, its label for errors, and the arguments


_OBJECTIVE = _ExtensionPoint(
    "objective",
    ("games",),
    {name: operator.itemgetter(name) for name in (*COUNT_COLUMNS, "mean_threat_distance")},
    _call_objective,
)
_SELECTION = _ExtensionPoint(
    "selection",
    ("results", "count", "rng"),
    {"nsga2": selection.select_nsga2, "best": selection.select_best, "random": selection.select_random},
    _call_selection,
)
_MUTATION = _ExtensionPoint(
    "mutation", ("genome", "mutator"), {name: getattr(variation, name) for name in MUTATIONS}, _call_mutation
)
