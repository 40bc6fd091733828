"""Draw agents' module trails side by side: python -m tools.module_trails OUT.png AGENT [AGENT ...]"""

import sys
from pathlib import Path

from agents.agent import load_agent
from agents.view.video import Scene
from pacman_env.utils.figures import make_figure, save_figure

SCENE_WIDTH = 470  # pixels


def main(output_path: str, *agent_names: str) -> None:
    """Play the same seed with each of `agent_names`, and save one panel per agent to `output_path`."""
    figure, panels = make_figure(1, len(agent_names), 4.2, 5.4)
    for axes, name in zip(panels, agent_names, strict=True):
        agent = load_agent(name)
        scene = Scene(agent, agent.options(), SCENE_WIDTH)
        scene.play_past_second_power_pill()
        axes.imshow(scene.camera.render())
        axes.set(title=f"{agent.name}, tick {scene.game.time}", xticks=[], yticks=[])
    save_figure(figure, Path(output_path))


if __name__ == "__main__":
    main(*sys.argv[1:])
