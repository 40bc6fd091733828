"""The base class of training methods, built in or users'."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec
import numpy as np

from agents.networks.network import Network
from evolution.modular.selection import Result
from evolution.modular.settings import MAX_GAMES_PER_GENERATION, MUTATIONS, Blueprint, CommonSettings
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream

if TYPE_CHECKING:  # `--help` imports the methods, and must not import the compiler
    from evolution.modular.context import Context


class TopLevelOptions(msgspec.Struct, kw_only=True):
    """Options that are fields of `TrainSettings`. All other options are stored in its `parameters`."""


class Method(msgspec.Struct):
    """A search over networks. Each generation calls `ask`, plays the networks, and calls `tell` with the results.

    The fields are the method's complete state, and are saved in checkpoints. Each needs a type and a default, and may
    contain numbers, strings, NumPy arrays, networks, genomes, results, and lists or dicts of these.

        class HillClimber(Method):
            class Options(msgspec.Struct):
                children: int = 20

            best: Network | None = None

            def ask(self, context):
                parent = self.best or context.first_networks(1)[0]
                return [parent, *(context.mutated(parent) for _ in range(context.options.children))]

            def tell(self, results, context):
                self.best = max(results, key=lambda result: result.score).network

    Attributes:
        Options: A msgspec struct of hyperparameters. Each has a flag, can be set in `parameters`, and is read from
            `context.options`. If a method declares none, `parameters` set the initial values of its fields.
        blueprint: The structure of the initial networks.
        unused_settings: The common settings that the method never reads. A run rejects a change to one of them.
        accepts_module_rules: Whether the setting `module_rules` may replace the blueprint.
        max_games_per_batch: The limit of `population` times `games`.
        required_packages: Further distributions whose versions a run records.
    """

    Options: ClassVar[Any] = None
    blueprint: ClassVar[Blueprint] = Blueprint()
    unused_settings: ClassVar[tuple[str, ...]] = ()
    accepts_module_rules: ClassVar[bool] = True
    max_games_per_batch: ClassVar[int] = MAX_GAMES_PER_GENERATION
    required_packages: ClassVar[tuple[str, ...]] = ()
    # Settings may come from an untrusted file and are completed before any code is loaded, so plug-ins get these.
    default_settings: ClassVar[Mapping[str, Any]] = {"generations": 80, "games": 10, "mutations": MUTATIONS}

    def ask(self, context: Context) -> Sequence[Network]:
        """Propose the networks of one generation.

        Args:
            context: The generation.

        Returns:
            One or more networks, each of which is evaluated on the run's `games` games.

        Raises:
            InputError: If the subclass overrides neither this method nor `advance`.
        """
        raise InputError(f"{type(self).__name__} must override ask and tell, or advance")

    def tell(self, results: list[Result], context: Context) -> None:
        """Update the fields from the evaluation.

        Args:
            results: A result for each network of `ask`, in the same order.
            context: The generation.
        """

    def advance(self, context: Context) -> Sequence[Result]:
        """Run one generation. A method that plays more than once per generation overrides this, not `ask` and `tell`.

        Args:
            context: The generation.

        Returns:
            The results from which the generation's champion and Pareto front are taken.
        """
        results = context.play(self.ask(context), stream=SeedStream.PARENTS)
        self.tell(list(results), context)
        return results

    def validate_state(self, settings: CommonSettings) -> None:
        """Raise ValueError if the fields, as read from a checkpoint, do not match `settings`."""

    @classmethod
    def complete_settings(cls, settings: CommonSettings) -> None:
        """Fill in the `settings` that follow from the method, and raise InputError for those that it cannot run."""

    @classmethod
    def find_unreachable_settings(cls, settings: CommonSettings) -> dict[str, str]:
        """Return, by name, why a setting that the method can read has no effect on a run with these `settings`."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values. Raises InputError if one has no encoding."""
        return msgspec.json.decode(msgspec.json.encode(self, enc_hook=_encode_numpy))

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Any]) -> Self:
        """Return the method whose `state_dict` is `state`. Raises ValueError if a field has the wrong type."""
        return msgspec.convert(state, cls, dec_hook=_decode_numpy)


def read_options[Options: msgspec.Struct](cls: type[Options], settings: CommonSettings) -> Options:
    """Read a method's options from a run's settings.

    Args:
        cls: The method's `Options`.
        settings: A `TrainSettings`.

    Returns:
        The options, with defaults for those that are not set.

    Raises:
        msgspec.ValidationError: If a value has the wrong type or is out of range.
    """
    values = settings.parameter_values
    values = {name: values[name] for name in cls.__struct_fields__ if name in values}
    values |= {name: getattr(settings, name) for name in list_top_level_options(cls, settings)}
    return msgspec.convert(values, cls)


def list_top_level_options(cls: type[msgspec.Struct] | None, settings: CommonSettings) -> list[str]:
    """Return the names of the options in `cls` that are fields of `settings`."""
    if cls is None or not issubclass(cls, TopLevelOptions):
        return []
    return [name for name in cls.__struct_fields__ if name in settings.__struct_fields__]


def _encode_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "shape": value.shape, "values": value.tobytes()}
    if isinstance(value, np.generic):
        return value.item()
    raise InputError(f"a field contains a value of the type {type(value).__name__}, which cannot be saved")


def _decode_numpy(_cls: type, value: Any) -> Any:
    if value is None:
        return None
    content = msgspec.convert(value["values"], bytearray)
    return np.frombuffer(content, value["dtype"]).reshape(value["shape"])
