"""The methods of MM-NEAT, from `1M` to `MT` (Schrum and Miikkulainen, GECCO 2015 and IEEE TCIAIG 2016)."""

from typing import TYPE_CHECKING, Annotated

from evolution.algorithms.nsga2 import rank_nsga2, run_dominance_tournament, run_rank_tournament
from evolution.modular.base import Method, TopLevelOptions
from evolution.modular.genome import FIRST_HIDDEN_ID, Genome, find_unused_id, to_network
from evolution.modular.selection import Result
from evolution.modular.settings import Blueprint, CommonSettings, describe_fraction
from evolution.modular.variation import apply_crossover, make_initial_genomes
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, make_python_rng

if TYPE_CHECKING:
    from evolution.modular.context import Context


class MmNeat(Method):
    """`1M`, and the base class of the others.

    Each generation re-evaluates the parents, breeds and evaluates as many children, and selects half of both.

    Attributes:
        parents: The population.
        next_id: The id of the next new hidden neuron.
    """

    class Options(TopLevelOptions, kw_only=True):
        """The hyperparameters of MM-NEAT, besides the mutation rates."""

        crossover_chance: Annotated[float, describe_fraction("MM-NEAT: the crossover probability")] = 0.5

    accepts_module_rules = False

    parents: list[Genome] = []
    next_id: int = FIRST_HIDDEN_ID

    def advance(self, context: Context) -> list[Result]:
        """Run the generation of `context`, and return the parents' results, which are those that the papers report."""
        settings = context.settings
        if not self.parents:
            rng = make_python_rng(settings.seed, SeedStream.INITIAL_POPULATION)
            self.parents = make_initial_genomes(settings, settings.population, rng)
            self.next_id = find_unused_id(*self.parents)
        parent_results = _evaluate_genomes(context, self.parents, SeedStream.PARENTS)
        children = self._breed_children(context, parent_results)
        child_results = _evaluate_genomes(context, children, SeedStream.CHILDREN)
        candidates = self.parents + children
        survivor_indices = context.select(parent_results + child_results, len(self.parents))
        self.parents = [candidates[index] for index in survivor_indices]
        return parent_results

    def validate_state(self, settings: CommonSettings) -> None:
        """Raise InputError unless there are `settings.population` parents, and each decodes to a valid network."""
        for genome in self.parents:
            to_network(genome, settings)
        if len(self.parents) != settings.population:
            raise InputError(f"parents has {len(self.parents)} genomes, expected {settings.population}")

    def _breed_children(self, context: Context, results: list[Result]) -> list[Genome]:
        objectives = [result.objectives for result in results]
        ranks = rank_nsga2(objectives)
        rng = context.rng
        mutator = context.make_mutator(self.next_id)

        def select_parent() -> Genome:
            if context.generation == 1:  # MM-NEAT has not ranked its first generation
                return self.parents[run_dominance_tournament(objectives, rng)].copy()
            return self.parents[run_rank_tournament(ranks, rng)].copy()

        children: list[Genome] = []
        while len(children) < len(self.parents):
            children.append(select_parent())
            if len(children) < len(self.parents) and rng.random() < context.options.crossover_chance:
                children.append(select_parent())
                apply_crossover(children[-2], children[-1], rng)
        for child in children:
            mutator.mutate(child)
        self.next_id = mutator.next_id
        return children


class TwoModules(MmNeat):
    """`2M`: two modules with preference neurons."""

    blueprint = Blueprint(2, has_preference=True)


class ThreeModules(MmNeat):
    """`3M`: three modules with preference neurons."""

    blueprint = Blueprint(3, has_preference=True)


class DuplicateModuleMutation(MmNeat):
    """`MMD`: a new module duplicates an existing one."""

    blueprint = Blueprint(has_preference=True, module_mutations="D")


class PreviousModuleMutation(MmNeat):
    """`MMP`: a new module is fed by the previous one."""

    blueprint = Blueprint(has_preference=True, module_mutations="P")


class RandomModuleMutation(MmNeat):
    """`MMR`: a new module has random links."""

    blueprint = Blueprint(has_preference=True, module_mutations="R")


class AllModuleMutations(MmNeat):
    """`MMDPR`: all three module mutations."""

    blueprint = Blueprint(has_preference=True, module_mutations="DPR")


class TwoTasks(MmNeat):
    """`MT2`: one module is active while any ghost is edible, and another otherwise."""

    blueprint = Blueprint(2, "any-edible")


class ThreeTasks(MmNeat):
    """`MT3`: a module each for only threats, only edible ghosts, and both."""

    blueprint = Blueprint(3, "threat-edible-mixed")

    @classmethod
    def complete_settings(cls, settings: CommonSettings) -> None:
        """Raise InputError if `settings.mode` is interleaved, in which the third module has no task."""
        if settings.mode == "interleaved":
            raise InputError("MT3 needs blended mode: its third module is for threats and edible ghosts together")


class Multitask(MmNeat):
    """`MT`: a module for each of the run's `module_rules`, and a default module."""

    blueprint = Blueprint(0, "rules")
    accepts_module_rules = True

    @classmethod
    def complete_settings(cls, settings: CommonSettings) -> None:
        if settings.method == "MT" and not settings.module_rules:
            settings.method = "MT2"  # the paper on interleaved mode calls it MT


MM_NEAT_METHODS: dict[str, type[Method]] = {
    "1M": MmNeat,
    "2M": TwoModules,
    "3M": ThreeModules,
    "MMD": DuplicateModuleMutation,
    "MMP": PreviousModuleMutation,
    "MMR": RandomModuleMutation,
    "MMDPR": AllModuleMutations,
    "MT2": TwoTasks,
    "MT3": ThreeTasks,
    "MT": Multitask,
}


def _evaluate_genomes(context: Context, genomes: list[Genome], stream: str) -> list[Result]:
    """Return each genome's result, and record its module usage for `add_module`."""
    results = context.play([to_network(genome, context.settings) for genome in genomes], stream=stream)
    for genome, result in zip(genomes, results, strict=True):
        genome.usage = result.usage
    return results
