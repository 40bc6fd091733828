"""The method `islands`: independent evolution strategies optimize a network with predefined modules and detectors."""

from typing import TYPE_CHECKING

from evolution.modular.evolution_strategy import (
    LOG_GAME_FACTOR,
    PROXIMITY_DETECTOR,
    STEPS_PER_GENERATION,
    Detector,
    Strategy,
    StrategyGroup,
    StrategyMethod,
    WeightSpace,
    estimate_gradients,
    evaluate_on_shared_seeds,
    make_initial_genome,
)
from evolution.modular.genome import list_weights
from evolution.modular.selection import Result
from evolution.modular.settings import Blueprint, CommonSettings
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream

if TYPE_CHECKING:
    from evolution.modular.context import Context

GHOST_MODULE_RULES = ("is_edible == 1", "her_power_pill_distance <= 25", "nearer_threats == 0")
INITIAL_ISLAND_COUNT = 4
HALVING_GENERATIONS = (25, 100)  # each ends with a selection of half of the islands
HALVING_GAME_FACTOR = 8  # each island's games in that selection, as a multiple of the games of one step
DETECTORS = {
    # A sensor set has either the ghosts' distances or the threats'.
    "ghost_1_distance": PROXIMITY_DETECTOR,
    "ghost_2_distance": PROXIMITY_DETECTOR,
    "threat_1_distance": PROXIMITY_DETECTOR,
    "threat_2_distance": PROXIMITY_DETECTOR,
    "power_pill_distance": PROXIMITY_DETECTOR,
    "options": Detector(-12.0, 2.0),  # positive if `options` is 0
    # The sensors of a ghost network.
    "chase_distance": PROXIMITY_DETECTOR,
    "ally_distance": PROXIMITY_DETECTOR,
    "her_power_pill_distance": PROXIMITY_DETECTOR,
}


class Islands(StrategyMethod):
    """Four evolution strategies divide each generation's steps. Successive halving reduces them to one.

    Attributes:
        islands: The surviving strategies.
    """

    blueprint = Blueprint(0, "rules")
    unused_settings = ("mutations",)

    islands: list[Strategy] = []

    @classmethod
    def complete_settings(cls, settings: CommonSettings) -> None:
        super().complete_settings(settings)
        if settings.module_rules:
            return
        if settings.is_for_ghosts:
            settings.module_rules = GHOST_MODULE_RULES
        else:
            cornered_rule = "safe == 0" if "safe" in settings.sensor_names else "options == 0"
            settings.module_rules = (cornered_rule, "any_edible == 1", "power_pills_left == 0")

    @classmethod
    def find_unreachable_settings(cls, settings: CommonSettings) -> dict[str, str]:
        reasons = super().find_unreachable_settings(settings)
        first_selection = HALVING_GENERATIONS[0]
        if settings.generations < first_selection:
            reasons["selection"] = f"in {settings.generations} generations: islands first selects in {first_selection}"
        return reasons

    def advance(self, context: Context) -> list[Result]:
        """Run the generation of `context`.

        Returns:
            The results of the surviving islands' averaged weights, on games that no selection has used.
        """
        genome = make_initial_genome(context.settings, DETECTORS)
        weight_space = WeightSpace(genome, genome, context.settings)
        if not self.islands:
            weights = list_weights(genome)
            self.islands = [Strategy(index, weights, weights) for index in range(INITIAL_ISLAND_COUNT)]
        groups = [StrategyGroup([island], [weight_space]) for island in self.islands]
        for _ in range(STEPS_PER_GENERATION // len(self.islands)):
            for island, estimate in zip(self.islands, estimate_gradients(context, *groups), strict=True):
                island.apply_gradient(estimate.gradient, weight_space, context.options)
        if context.generation in HALVING_GENERATIONS:
            results = self._evaluate_islands(context, weight_space, SeedStream.SUCCESSIVE_HALVING, HALVING_GAME_FACTOR)
            survivor_indices = context.select(results, max(1, len(self.islands) // 2))
            self.islands = [self.islands[index] for index in survivor_indices]
        return self._evaluate_islands(context, weight_space, SeedStream.CHAMPIONS, LOG_GAME_FACTOR)

    def validate_state(self, settings: CommonSettings) -> None:
        """Raise InputError unless there is at least one island, and each has valid weights for `settings`."""
        if not self.islands:
            raise InputError("islands is empty")
        genome = make_initial_genome(settings, DETECTORS)
        weight_space = WeightSpace(genome, genome, settings)
        for island in self.islands:
            weight_space.make_network(island.weights).check()
            weight_space.make_network(island.averaged_weights).check()

    def _evaluate_islands(
        self, context: Context, weight_space: WeightSpace, stream: str, game_factor: float
    ) -> list[Result]:
        networks = [weight_space.make_network(island.averaged_weights) for island in self.islands]
        return evaluate_on_shared_seeds(context, networks, stream, game_factor)
