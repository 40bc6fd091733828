"""Re-evaluate a Ms. Pac-Man map on held-out games, and draw three elites: python -m tools.map_styles RUN OUT.png"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from agents.agent import load_agent
from agents.engine.batch_runner import play_batches
from agents.evaluation import evaluate
from agents.networks.network import Network
from agents.view.video import Scene
from evolution.domains.registry import domain_of
from evolution.qd.archives.grid import compute_grid_cells
from evolution.qd.elite_map import load_map
from evolution.qd.genome_space import GenomeSpace
from pacman_env.compiled.records import Array
from pacman_env.utils.figures import make_figure, save_figure
from pacman_env.utils.seeds import SeedStream, generate_game_seeds
from pacman_env.utils.statistics import compute_margin_95, format_with_margin

GAME_COUNT = 200
MIN_STRONG_SCORE = 10_000
HELD_OUT_SEED = 100
SCENE_WIDTH = 410  # pixels


def play_held_out_games(network: Network, seed: int) -> Array:
    """Return the `EpisodeStats` records of the `GAME_COUNT` games that `evaluate` would play for `seed`."""
    agent = load_agent(network)
    seeds = generate_game_seeds(seed, SeedStream.HELD_OUT_GAMES, GAME_COUNT)
    return np.concatenate([batch.outcomes for batch in play_batches(agent, agent.options(), seeds, None)])


def main(run: str, output_path: str) -> None:
    """Print how the stored scores compare with the held-out scores, and save the figure.

    The first panel plots each elite at its first two held-out features. The others show a game of the best elite, and
    of the strong elites with the lowest first and second feature.

    Args:
        run: A run directory or map file of the `pacman` domain.
        output_path: The image file.
    """
    elite_map = load_map(run)
    header = elite_map.header
    domain: Any = domain_of(elite_map)
    networks = [domain.build_network(genome) for genome in elite_map.decode_genomes(GenomeSpace(domain))]
    episodes = [play_held_out_games(network, HELD_OUT_SEED + 1 + row) for row, network in enumerate(networks)]
    scores = np.array([stats["score"].mean() for stats in episodes])
    features = np.array([[style.measure(stats) for style in domain.styles] for stats in episodes])

    stored_scores = elite_map.elites.scores
    differences = stored_scores - scores
    strong_rows = np.flatnonzero(scores > MIN_STRONG_SCORE)
    strong_cells = np.unique(compute_grid_cells(features[strong_rows], header.features, header.shape))
    print(
        f"{len(scores)} elites: {stored_scores.mean():,.0f} stored, {scores.mean():,.0f} on {GAME_COUNT} held-out games"
    )
    print(f"stored minus held-out: {format_with_margin(differences.mean(), compute_margin_95(differences))}")
    print(f"correlation: {np.corrcoef(stored_scores, scores)[0, 1]:.2f}")
    print(f"{len(strong_rows)} score over {MIN_STRONG_SCORE:,}, with held-out features in {len(strong_cells)} cells")

    figure, (overview, *panels) = make_figure(1, 4, 3.7, 3.6)
    figure.colorbar(overview.scatter(features[:, 0], features[:, 1], c=scores), label=header.score_name)
    overview.set(xlabel=header.features[0].name, ylabel=header.features[1].name)
    extreme_rows = strong_rows[features[strong_rows, :2].argmin(axis=0)]
    for letter, axes, row in zip("ABC", panels, [elite_map.best(), *extreme_rows], strict=True):
        scene = Scene(networks[row], domain.options, SCENE_WIDTH)
        scene.play_past_second_power_pill()
        overview.annotate(letter, features[row, :2], (4, 4), textcoords="offset points", color="red", weight="bold")
        axes.imshow(scene.camera.render())
        axes.set(title=f"{letter}: cell {elite_map.cells[row]} at tick {scene.game.time}", xticks=[], yticks=[])
        report = evaluate(networks[row], seed=HELD_OUT_SEED)
        print(letter, elite_map.cells[row], features[row].round(3), report, sep="\n")
    save_figure(figure, Path(output_path))


if __name__ == "__main__":
    main(*sys.argv[1:])
