"""The features that describe an agent's playing style."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from agents.engine.episode_stats import EpisodeStats, to_game_columns
from agents.measures import apply_game_function
from evolution.qd.domain import Feature
from pacman_env.compiled.records import RecordArray
from pacman_env.state import GHOST_COUNT
from pacman_env.utils.errors import InputError
from pacman_env.utils.plugins import get_short_name, import_object

_USER_FEATURE_CELLS = 12

type _Measure = Callable[[RecordArray[EpisodeStats]], float]


class Style(NamedTuple):
    """A feature, and the function that computes it from the statistics of an evaluation's games."""

    feature: Feature
    measure: _Measure


def _make_ratio(numerator: str, denominator: str, denominator_factor: int = 1) -> _Measure:
    """Return a measure that divides the totals of two fields of `EpisodeStats`."""
    return lambda episodes: episodes[numerator].sum() / max(denominator_factor * episodes[denominator].sum(), 1)


def _compute_main_module_usage(episodes: RecordArray[EpisodeStats]) -> float:
    return episodes["module_ticks"].sum(axis=0).max() / episodes["ticks"].sum()


STYLES = {
    "ghosts-eaten": Style(
        Feature("share of ghosts eaten", 0, 1, 12), _make_ratio("ghosts_eaten", "power_pills_eaten", GHOST_COUNT)
    ),
    "threat-distance": Style(
        Feature("steps to the nearest threat", 5, 65, 12), _make_ratio("threat_distance", "threat_samples")
    ),
    "module-usage": Style(Feature("main module usage", 0, 1, 20), _compute_main_module_usage),
    "pace": Style(Feature("pills per tick", 0, 0.25, 12), _make_ratio("pill_score", "ticks")),
    "blended": Style(
        Feature("share of ticks in the blended region", 0, 0.6, 12), _make_ratio("blended_ticks", "ticks")
    ),
}


def load_styles(names: Sequence[str], ranges: Sequence[float] | None) -> list[Style]:
    """Look up built-in styles, and import user-defined ones.

    Args:
        names: Keys of `STYLES`, or references to functions that have the signature of a training objective. Such a
            function's feature is its mean over the games.
        ranges: The lower and upper bound of each feature in turn, or None for the default bounds.

    Returns:
        A style for each name.

    Raises:
        InputError: If a reference is not a function, or `ranges` does not have two values per name.
    """
    styles = [STYLES[name] if name in STYLES else _load_user_style(name) for name in names]
    if ranges is None:
        return styles
    if len(ranges) != 2 * len(styles):
        raise InputError(f"ranges has {len(ranges)} values, but the {len(styles)} features need {2 * len(styles)}")
    return [
        style._replace(feature=style.feature._replace(low=low, high=high))
        for style, low, high in zip(styles, ranges[::2], ranges[1::2], strict=True)
    ]


def _load_user_style(reference: str) -> Style:
    function = import_object(reference)
    if not callable(function):
        raise InputError(f"the feature {reference} must be a function of the games, not {type(function).__name__}")

    def measure(episodes: RecordArray[EpisodeStats]) -> float:
        return apply_game_function(function, to_game_columns(episodes), f"the feature {reference}").mean()

    return Style(Feature(get_short_name(reference), 0, 1, _USER_FEATURE_CELLS), measure)
