"""Load the method that settings name, with its options and operators. A plug-in is wrapped, as in `operators`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from evolution.modular.base import Method, list_top_level_options, read_options
from evolution.modular.context import Context
from evolution.modular.methods import TrainSettings
from evolution.modular.operators import Operators
from evolution.modular.selection import Result
from pacman_env.utils.errors import InputError, wrap_user_errors
from pacman_env.utils.files import prefix_errors
from pacman_env.utils.plugins import is_reference


class LoadedMethod(NamedTuple):
    """The code of a run.

    Attributes:
        initial_state: The method before its first generation.
        options: An instance of its `Options`, or None.
        operators: The objectives, mutations and selection.
        advance: Runs one generation of a method. Returns the method for the next generation, and the results.
        shared_parameters: The run's `parameters`, without those that only an objective accepts.
    """

    initial_state: Method
    options: Any
    operators: Operators
    advance: Callable[[Method, Context], tuple[Method, Sequence[Result]]]
    shared_parameters: dict[str, Any]


def load_method(settings: TrainSettings) -> LoadedMethod:
    """Load a run's code, and distribute its `parameters`.

    Args:
        settings: Settings whose references are trusted.

    Returns:
        The method and its operators.

    Raises:
        InputError: If code cannot be loaded, or a parameter is invalid or is accepted by nothing.
    """
    operators = Operators(settings)
    cls = settings.method_class
    parameters = settings.parameter_values
    method_names = set(list_method_parameters(cls, settings))
    shared_names = method_names | operators.shared_parameters
    if unknown_names := parameters.keys() - shared_names - operators.objective_parameters:
        raise InputError(f"no method or operator of this run accepts the parameter {min(unknown_names)}")
    with prefix_errors(f"the parameters of {settings.method}"):
        options = read_options(cls.Options, settings) if cls.Options else None
        field_names = set() if cls.Options else parameters.keys() & method_names
        initial_fields = {name: parameters[name] for name in field_names}
        initial_state = cls.from_state_dict(initial_fields)
    advance = partial(_advance_plugin, settings.method) if is_reference(settings.method) else _advance_built_in
    shared_parameters = {name: value for name, value in parameters.items() if name in shared_names}
    return LoadedMethod(initial_state, options, operators, advance, shared_parameters)


def list_method_parameters(cls: type[Method], settings: TrainSettings) -> Sequence[str]:
    """Return the names that the method `cls` accepts in the `parameters` of `settings`.

    Raises:
        InputError: If `cls.Options` is neither None nor a subclass of `msgspec.Struct`.
    """
    if cls.Options is None:
        return cls.__struct_fields__
    if not (isinstance(cls.Options, type) and issubclass(cls.Options, msgspec.Struct)):
        raise InputError(
            f"the Options of the method {settings.method} must be a subclass of msgspec.Struct, not {cls.Options!r:.60}"
        )
    top_level_names = list_top_level_options(cls.Options, settings)
    return [name for name in cls.Options.__struct_fields__ if name not in top_level_names]


def _advance_built_in(method: Method, context: Context) -> tuple[Method, Sequence[Result]]:
    return method, method.advance(context)


def _advance_plugin(name: str, method: Method, context: Context) -> tuple[Method, Sequence[Result]]:
    """The next generation starts from the state that a checkpoint would store, so that resuming changes nothing."""
    with wrap_user_errors(f"the method {name}, generation {context.generation}"):
        results = method.advance(context)
        if not (isinstance(results, Sequence) and results and all(isinstance(result, Result) for result in results)):
            raise InputError(f"advance must return a non-empty list of results from context.play, not {results!r:.60}")
        return method.from_state_dict(method.state_dict()), results
