"""The base class of domains: the interface between a problem and the search."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from evolution.qd.guards import unchecked, wrap_errors
from evolution.qd.settings import BASELINES, SELF_SELECTING_EMITTERS, make_path_resolver
from evolution.runs.settings_files import SettingsRules
from evolution.runs.state_codec import get_json_type
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, seed_global_rngs
from pacman_env.utils.settings import make_settings

DISCARD = -np.inf
"""The score of a genome that must not enter the map."""
SketchLine = tuple[float, float, float, float, float]
"""x1, y1, x2 and y2 in the unit square, and a weight whose sign selects the color."""


class Feature(NamedTuple):
    """One axis of a map, also called a behavior descriptor or a measure.

    Attributes:
        name: The label of the axis.
        low: The lower bound of its range.
        high: The upper bound of its range.
        cells: The number of intervals into which a grid divides the range.
    """

    name: str
    low: float
    high: float
    cells: int = 32


class NoOptions(msgspec.Struct, forbid_unknown_fields=True):
    """The options of a domain that has none."""


@unchecked
class Domain:
    """A problem to map. A subclass must define `features`, `random` and `evaluate`; all else is optional.

    A batch of genomes is an array with one genome per row, or a list of objects: numbers, strings, arrays, lists,
    tuples, sets, dicts, enums, dataclasses, named tuples and msgspec structs, nested in any way.

        class Bowl(Domain):
            features = [Feature("x", -1, 1), Feature("y", -1, 1)]

            def random(self, count, rng):
                return rng.uniform(-1, 1, (count, 5))

            def evaluate(self, genomes, seeds):
                return -(genomes**2).sum(axis=1), genomes[:, :2]

    Args:
        **options: The fields of `Options`.

    Raises:
        InputError: An option is unknown or invalid.
    """

    features: Sequence[Feature] = ()
    """The axes of the map."""
    score_name = "score"
    """The label of the score in figures."""
    floor: float | None = None
    """The score from which the QD score counts (the QD score offset). See `Archive.floor` for the case of None."""
    noisy = False
    """Whether a genome's results depend on the seed. If so, elites are reevaluated."""
    bounds: Any = None
    """For genomes in an array: `(low, high)`, each a scalar or one per gene; a pair per gene; or SciPy's `Bounds`."""
    start: Array | None = None
    """The initial solution of the real-valued emitters, or None to start at random genomes."""
    parallel = "processes"
    """How `evaluate` runs: in "processes", in "threads" if it releases the GIL, or "none" if it is very cheap."""
    chunk = 16
    """The number of genomes per call of `evaluate`, unless `parallel` is "none"."""
    packages: Sequence[str] = ()
    """The installed packages on whose versions the scores depend, such as a simulator."""
    code_references: Sequence[str] = ()
    """References to code that the scores depend on, and that neither the domain's module nor its options refer to."""
    Options: ClassVar[type[Any]] = NoOptions
    """A msgspec struct, whose fields become keyword arguments and flags."""
    options: Any = NoOptions()
    """The instance of `Options` with which the domain was created."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Values that override the defaults of `SearchSettings`."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Named sets of settings, for `--preset`."""
    settings_rules: ClassVar[SettingsRules] = SettingsRules(resolve_path=make_path_resolver())
    """How its stored settings are migrated and validated, and which values in a settings file are paths."""

    def __init__(self, **options: Any) -> None:
        self.options = make_settings(self.Options, options)

    @classmethod
    def resolve_start_from(
        cls, sources: Sequence[str], options: Mapping[str, Any]
    ) -> tuple[Sequence[str], dict[str, Any]]:
        """Interpret a command's `--start-from`, for a domain in which it also determines the genome's encoding.

        Args:
            sources: The values of `--start-from`.
            options: The options that the user specified.

        Returns:
            The sources and the options to use. By default both are unchanged.
        """
        return sources, dict(options)

    @classmethod
    def require_trusted_options(cls, options: Any) -> None:
        """Reject options that name untrusted code other than by a `module:name` reference.

        Args:
            options: An instance of `Options`, which may come from a stored file.

        Raises:
            InputError: `options` names untrusted code.
        """

    def random(self, count: int, rng: np.random.Generator) -> Any:
        """Sample random genomes.

        Args:
            count: The number of genomes.
            rng: The source of randomness.

        Returns:
            A batch of `count` genomes.

        Raises:
            InputError: If the subclass does not override this method.
        """
        raise InputError(f"{type(self).__name__} needs a method random(count, rng)")

    def vary(self, parents: Any, rng: np.random.Generator) -> Any:
        """Mutate genomes. Genomes that are not real vectors require this method, or a custom emitter.

        Args:
            parents: A batch of genomes.
            rng: The source of randomness.

        Returns:
            A batch with one child for each parent.

        Raises:
            InputError: If the subclass does not override this method.
        """
        raise InputError(f"{type(self).__name__} has no method vary; use the emitter gaussian, iso-line or cma-mae")

    def evaluate(self, genomes: Any, seeds: Array) -> tuple[Any, Any]:
        """Evaluate a batch.

        Args:
            genomes: A batch of genomes.
            seeds: A random seed for each genome, of shape (len(genomes),).

        Returns:
            The scores, of shape (len(genomes),), and the features, of shape (len(genomes), feature_count).
            Higher scores are better, and the score `DISCARD` keeps a genome out of the map.

        Raises:
            InputError: If the subclass does not override this method.
        """
        raise InputError(f"{type(self).__name__} needs a method evaluate(genomes, seeds)")

    def cell_names(self) -> Sequence[str]:
        """Return the names of the every-cell archive's cells. `evaluate` then returns a score per cell as features."""
        return ()

    def sketch(self, genome: Any) -> list[SketchLine]:
        """Describe a genome as a line drawing.

        Args:
            genome: One genome.

        Returns:
            Lines `(x1, y1, x2, y2, weight)` in the unit square. The sign of the weight selects the color.
        """
        return []

    def picture(self, genome: Any, size: int) -> Array | None:
        """Render a genome as an image, which takes precedence over `sketch`.

        Args:
            genome: One genome.
            size: The width and height, in pixels.

        Returns:
            An RGB image of shape (size, size, 3), of bytes or of floats from 0 to 1, or None if there is none.
        """
        return None

    def animate(self, genome: Any, path: Path, size: int) -> None:
        """Write a video of a genome.

        Args:
            genome: One genome.
            path: The output file, a GIF or an MP4.
            size: The width, in pixels.

        Raises:
            InputError: The domain has no animation, which is the default.
        """
        raise InputError(f"the domain {type(self).__name__} has no animation")

    def export(self, genome: Any) -> str:
        """Return `genome` as the text of a JSON file."""
        return msgspec.json.encode(genome, enc_hook=lambda value: value.tolist()).decode() + "\n"

    def parse(self, text: str) -> Any:
        """Return the genome for which `export` returned `text`."""
        example = self.random(1, np.random.default_rng(0))[0]
        if isinstance(example, np.ndarray):
            return np.array(msgspec.json.decode(text))
        return msgspec.json.decode(text, type=get_json_type(example))


def build_domain(cls: type[Domain], options: Mapping[str, Any]) -> Domain:
    """Create a domain with the global RNGs seeded, so that it is the same in every process.

    Args:
        cls: The domain's class.
        options: The fields of `cls.Options`.

    Returns:
        The domain.

    Raises:
        InputError: An option is invalid, or names untrusted code.
        UserCodeError: The constructor raised an exception.
    """
    validated_options = make_settings(cls.Options, options)
    wrap_errors(cls.require_trusted_options)(validated_options)
    with seed_global_rngs(0, SeedStream.DOMAIN):
        accepts_options = bool(inspect.signature(cls).parameters)
        domain = wrap_errors(cls)(**options) if accepts_options else wrap_errors(cls)()
    vars(domain).setdefault("options", validated_options)  # a subclass may not call Domain.__init__
    return domain


def has_override(domain: Domain | type[Domain], method_name: str) -> bool:
    """Return whether `domain` overrides the optional method `method_name` of `Domain`."""
    method = getattr(domain, method_name)
    return getattr(method, "__func__", method) is not getattr(Domain, method_name)


def get_default_settings(domain: Domain | type[Domain], algorithm: object = None) -> dict[str, Any]:
    """Return the values that override the defaults of `SearchSettings` for a domain.

    Args:
        domain: The domain or its class.
        algorithm: The requested algorithm, not yet validated. A baseline selects the parents itself, so for it plain
            variation replaces a default emitter that selects its own.
    """
    variation_emitter = "domain" if has_override(domain, "vary") else "gaussian"
    defaults = {"emitter": variation_emitter, **domain.defaults}
    is_baseline = str(algorithm).strip().lower() in BASELINES
    if is_baseline and defaults["emitter"] in SELF_SELECTING_EMITTERS:
        defaults["emitter"] = variation_emitter
    return defaults
