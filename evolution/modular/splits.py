"""The method `splits`: successive halving over module splits finds the task division, while an ES learns the weights.

A stage compares candidates that each split one module of the same parent on one sensor. The candidates divide the
samples of each ES step, and the run's selection removes some of them after each round.

In the first stage each candidate learns alone, because the right split changes the optimum of all weights. Later splits
gain less than the weights' random drift, so from then on the candidates share the gradients of their inherited links.
They then differ in little but their splits, and a stage hardly slows the learning.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from agents.networks.network import MAX_LINKS, Network
from agents.networks.roles import get_module_bounds
from evolution.modular.base import read_options
from evolution.modular.evolution_strategy import (
    LOG_GAME_FACTOR,
    PROXIMITY_DETECTOR,
    STEPS_PER_GENERATION,
    Strategy,
    StrategyGroup,
    StrategyMethod,
    StrategyOptions,
    WeightSpace,
    estimate_gradients,
    evaluate_on_shared_seeds,
    make_initial_genome,
)
from evolution.modular.genome import Genome, find_unused_id, list_weights, policy_id, to_network
from evolution.modular.module_split import sample_threshold, split_module
from evolution.modular.selection import Result
from evolution.modular.settings import Blueprint, CommonSettings
from evolution.modular.variation import Mutator, has_capacity
from pacman_env.compiled.records import Array
from pacman_env.options import MAX_MODULES
from pacman_env.sensors.names import sensor_table
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream

if TYPE_CHECKING:
    from evolution.modular.context import Context

SURVIVOR_COUNTS = (10, 4, 2, 1)  # after each round of a stage
# The lengths of the rounds, as multiples of `heat_generations`. The first stage has a clear leader after one round.
FIRST_ROUND_LENGTHS = (1.5, 0.5, 0.25, 0.125)
LATER_ROUND_LENGTHS = (2, 1, 1, 1)
MIN_SPLIT_USAGE = 0.002  # the fraction of the ticks that each side of a split needs
USAGE_GAME_FACTOR = 0.1  # the games in which that is measured, as a multiple of the games of one step
NO_PARENT_LINK = -1


class Candidate(Strategy, kw_only=True, dict=True):
    """A topology in successive halving, with the state of its evolution strategy.

    Attributes:
        genome: The topology. Its weights are those at the start of the stage.
        parent_links: For each link, the index of the parent's link that it descends from, or `NO_PARENT_LINK`.
        totals: The sum of `GradientEstimate.totals` over the current round, or empty before the round's first step.
    """

    genome: Genome
    parent_links: list[int] = msgspec.field(name="origins")
    totals: list[float] = []

    @property
    def sample_count(self) -> float:
        """The number of its samples in the current round."""
        return self.totals[0]

    @property
    def mean_score(self) -> float:
        """The mean score of its samples in the current round."""
        return self.totals[1] / max(1, self.sample_count)

    @property
    def mean_objectives(self) -> tuple[float, ...]:
        """The mean of each objective over its samples in the current round."""
        return tuple(total / max(1, self.sample_count) for total in self.totals[2:])

    def get_weight_space(self, initial_genome: Genome, settings: CommonSettings) -> WeightSpace:
        """Return the `WeightSpace` of `genome`, which is cached for the stage but is not stored in checkpoints.

        Only the first call reads `initial_genome`, the genome before any split, and the run's `settings`.
        """
        cache = vars(self)
        if "_weight_space" not in cache:
            cache["_weight_space"] = WeightSpace(self.genome, initial_genome, settings)
        return cache["_weight_space"]

    def make_champion(self, settings: CommonSettings) -> Network:
        """Return the validated network with the averaged weights, for a run with these `settings`."""
        return to_network(_replace_weights(self.genome, self.averaged_weights), settings)


class _Split(NamedTuple):
    genome: Genome  # its last module is the copy
    original_module: int


class Splits(StrategyMethod):
    """One module learns for a generation. Up to `races` stages of successive halving follow, each from the last winner.

    After the last stage, the winner gets all samples.

    Attributes:
        candidates: The survivors of the current stage, or only its winner.
        stage_count: The number of stages that have started.
        round_index: The current round of the stage, from 0.
        round_generation_count: The generations that this round has run.
    """

    class Options(StrategyOptions, kw_only=True):
        """The hyperparameters of the evolution strategy and of successive halving."""

        races: Annotated[
            int,
            Meta(
                ge=0,
                le=20,
                description="splits: the number of successive-halving stages, each adding at most one module",
            ),
        ] = 4
        heat_generations: Annotated[
            int,
            Meta(
                ge=1, le=10_000, description="splits: the unit of a successive-halving round's length, in generations"
            ),
        ] = 8

    blueprint = Blueprint(has_preference=True, module_mutations="S")
    default_settings: ClassVar[Mapping[str, Any]] = {**StrategyMethod.default_settings, "shared_noise": 0.5}
    accepts_module_rules = False

    candidates: list[Candidate] = msgspec.field(default=[], name="entrants")
    stage_count: int = msgspec.field(default=0, name="races_begun")
    round_index: int = msgspec.field(default=0, name="heat")
    round_generation_count: int = msgspec.field(default=0, name="heat_age")

    @classmethod
    def complete_settings(cls, settings: CommonSettings) -> None:
        super().complete_settings(settings)
        if "bias" not in settings.sensor_names:  # a threshold neuron needs it
            settings.sensors = ("bias", *settings.sensor_names)

    @classmethod
    def find_unreachable_settings(cls, settings: CommonSettings) -> dict[str, str]:
        reasons = super().find_unreachable_settings(settings)
        options = read_options(cls.Options, settings)
        first_selection = 1 + math.ceil(options.heat_generations * FIRST_ROUND_LENGTHS[0])
        if not options.races:
            reasons |= dict.fromkeys(("selection", "mutations", "heat_generations"), "on splits with races 0")
        elif settings.generations < first_selection:
            reasons["selection"] = f"in {settings.generations} generations: splits first selects in {first_selection}"
        return reasons

    def advance(self, context: Context) -> list[Result]:
        """Run the generation of `context`.

        Returns:
            The result of the leading candidate's averaged weights, on games that no selection has used.
        """
        settings = context.settings
        initial_genome = _make_root_genome(settings)
        if not self.candidates:
            weights = list_weights(initial_genome)
            parent_links = [NO_PARENT_LINK] * len(weights)
            self.candidates = [Candidate(0, weights, weights, genome=initial_genome, parent_links=parent_links)]
        weight_spaces = [candidate.get_weight_space(initial_genome, settings) for candidate in self.candidates]
        for _ in range(STEPS_PER_GENERATION):
            self._run_step(context, weight_spaces)
        leader = max(self.candidates, key=lambda candidate: candidate.mean_score)
        if len(self.candidates) > 1:
            self._advance_round(context)
        if leader not in self.candidates:
            leader = self.candidates[0]
        champion = leader.make_champion(settings)
        (result,) = evaluate_on_shared_seeds(context, [champion], SeedStream.CHAMPIONS, LOG_GAME_FACTOR)
        if len(self.candidates) == 1 and self.stage_count < context.options.races:
            self._start_stage(context, result)
        return [result]

    def validate_state(self, settings: CommonSettings) -> None:
        """Require a valid round, and candidates whose weights and tables match their genomes and `settings`.

        Raises:
            InputError: If there is no candidate, or if the round or a candidate is invalid.
            ValueError: If a candidate's weights do not match its genome.
        """
        if not self.candidates:
            raise InputError("entrants is empty")
        if not 0 <= self.round_index < len(SURVIVOR_COUNTS):
            raise InputError(f"heat is {self.round_index}, expected 0 to {len(SURVIVOR_COUNTS) - 1}")
        for index, candidate in enumerate(self.candidates):
            _validate_candidate(candidate, f"entrants[{index}]", settings)

    def _run_step(self, context: Context, weight_spaces: list[WeightSpace]) -> None:
        estimates = estimate_gradients(context, StrategyGroup(self.candidates, weight_spaces))
        gradients = [estimate.gradient for estimate in estimates]
        if self.stage_count > 1:
            gradients = _share_gradients(self.candidates, weight_spaces, gradients)
        for candidate, weight_space, gradient in zip(self.candidates, weight_spaces, gradients, strict=True):
            candidate.apply_gradient(gradient, weight_space, context.options)
        for candidate, estimate in zip(self.candidates, estimates, strict=True):
            candidate.totals = (estimate.totals + (candidate.totals or 0)).tolist()

    def _advance_round(self, context: Context) -> None:
        """Count a generation. Select survivors if the round has its length and every candidate has had a sample."""
        self.round_generation_count += 1
        round_lengths = LATER_ROUND_LENGTHS if self.stage_count > 1 else FIRST_ROUND_LENGTHS
        if self.round_generation_count < context.options.heat_generations * round_lengths[self.round_index]:
            return
        if not all(candidate.sample_count for candidate in self.candidates):
            return
        results = [
            Result(candidate.make_champion(context.settings), candidate.mean_score, candidate.mean_objectives, [])
            for candidate in self.candidates
        ]
        survivor_count = min(SURVIVOR_COUNTS[self.round_index], len(results) - 1)
        self.candidates = [self.candidates[index] for index in context.select(results, survivor_count)]
        self.round_index = self.round_index + 1 if survivor_count > 1 else 0
        self.round_generation_count = 0
        for candidate in self.candidates:
            candidate.totals = []

    def _start_stage(self, context: Context, parent_result: Result) -> None:
        """Make the candidates: the unchanged parent, and its splits."""
        (parent,) = self.candidates
        genome = _replace_weights(parent.genome, parent.weights)
        mutator = context.make_mutator(find_unused_id(genome))
        self.stage_count += 1
        self.candidates = [_derive_candidate(parent, genome, {})]
        for split in _filter_by_usage(context, _propose_splits(genome, parent_result, mutator)):
            mutator.mutate(split.genome)
            original_ids = {policy_id(genome.modules): policy_id(split.original_module)}
            self.candidates.append(_derive_candidate(parent, split.genome, original_ids))


def _propose_splits(genome: Genome, result: Result, mutator: Mutator) -> list[_Split]:
    """Return at most one split for each sensor. Its module is drawn by the square of its usage in `result`."""
    settings = mutator.settings
    module_bounds = get_module_bounds(result.network)
    is_tree = module_bounds is not None
    module_weights = [usage**2 for usage in result.usage]
    splits = []
    for name, sensor in sensor_table(settings.sensor_names).items():
        (module,) = mutator.rng.choices(range(genome.modules), module_weights)
        threshold = sample_threshold(name, sensor, module_bounds[module] if module_bounds else {}, mutator.rng)
        if threshold is None or genome.modules == MAX_MODULES or not has_capacity(genome, settings):
            continue
        child = genome.copy()
        split_module(child, module, name, threshold, mutator.new_id(), settings, is_tree=is_tree)
        splits.append(_Split(child, module))
    return splits


def _filter_by_usage(context: Context, splits: list[_Split]) -> list[_Split]:
    """Drop each split with an unused side. It would behave as the parent, and could win with an idle module."""
    if not splits:
        return []
    networks = [to_network(split.genome, context.settings) for split in splits]
    results = evaluate_on_shared_seeds(context, networks, SeedStream.MODULE_USAGE, USAGE_GAME_FACTOR)
    return [
        split
        for split, result in zip(splits, results, strict=True)
        if min(result.usage[split.original_module], result.usage[-1]) >= MIN_SPLIT_USAGE
    ]


def _share_gradients(
    candidates: list[Candidate], weight_spaces: list[WeightSpace], gradients: list[Array]
) -> list[Array]:
    """Add the other candidates' gradients to each candidate's, for the inherited links that the ES optimizes.

    A candidate's gradient for a link of the parent is the mean over its links that descend from that link.
    """
    bins_by_candidate = [np.array(candidate.parent_links, int) + 1 for candidate in candidates]  # bin 0: new links
    bin_count = max(bins.max(initial=0) for bins in bins_by_candidate) + 1
    parent_gradients = np.zeros((len(candidates), bin_count))
    for index, (bins, gradient) in enumerate(zip(bins_by_candidate, gradients, strict=True)):
        link_counts = np.bincount(bins, minlength=bin_count).clip(1)
        parent_gradients[index] = np.bincount(bins, gradient, bin_count) / link_counts
    parent_gradients[:, 0] = 0
    other_gradients = parent_gradients.sum(axis=0) - parent_gradients
    return [
        gradients[index] + np.where(weight_spaces[index].sigmas, other_gradients[index, bins], 0)
        for index, bins in enumerate(bins_by_candidate)
    ]


def _derive_candidate(parent: Candidate, genome: Genome, original_ids: Mapping[int, int]) -> Candidate:
    """Continue the ES of `parent` in `genome`. `original_ids` maps the id of a copied neuron to its original's."""
    parent_indices = {link[:2]: index for index, link in enumerate(parent.genome.links)}
    parent_links = []
    for source, target, _ in genome.links:
        original_pair = (original_ids.get(source, source), original_ids.get(target, target))
        parent_links.append(parent_indices.get(original_pair, NO_PARENT_LINK))
    weights = list_weights(genome)
    # Each link inherits the offset of the moving average from the weight. `NO_PARENT_LINK` indexes the appended 0.
    offsets = np.append(np.subtract(parent.averaged_weights, parent.weights), 0)
    averaged_weights = (weights + offsets[parent_links]).tolist()
    return Candidate(
        parent.stream_index, weights, averaged_weights, parent.step_count, genome=genome, parent_links=parent_links
    )


def _validate_candidate(candidate: Candidate, stored_name: str, settings: CommonSettings) -> None:
    """Raise InputError or ValueError. The messages use the checkpoint's keys."""
    to_network(_replace_weights(candidate.genome, candidate.weights), settings)
    candidate.make_champion(settings)
    link_count = len(candidate.genome.links)
    if len(candidate.parent_links) != link_count:
        raise InputError(f"{stored_name} has {len(candidate.parent_links)} origins, expected {link_count}")
    for index in candidate.parent_links:
        if not NO_PARENT_LINK <= index < MAX_LINKS:
            raise InputError(f"{stored_name} has the origin {index}, expected {NO_PARENT_LINK} to {MAX_LINKS - 1}")
    total_count = 2 + len(settings.objectives)
    if len(candidate.totals) not in (0, total_count):
        raise InputError(f"{stored_name} has {len(candidate.totals)} totals, expected 0 or {total_count}")
    if candidate.step_count < 0:
        raise InputError(f"{stored_name} has {candidate.step_count} steps, expected at least 0")


def _make_root_genome(settings: CommonSettings) -> Genome:
    """Return the initial genome, which has a proximity detector for each distance sensor unless it is `start_from`."""
    sensors = sensor_table(settings.sensor_names)
    detectors = {name: PROXIMITY_DETECTOR for name, sensor in sensors.items() if sensor.is_distance}
    return make_initial_genome(settings, detectors)


def _replace_weights(genome: Genome, weights: list[float]) -> Genome:
    links = [(source, target, weight) for (source, target, _), weight in zip(genome.links, weights, strict=True)]
    return Genome(genome.modules, genome.hidden.copy(), links)
