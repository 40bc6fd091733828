"""The PettingZoo factory function. It is separate from the class so that it can be imported without the extra."""

from typing import Any

from pacman_env.utils.errors import require_extra


def parallel_env(**options: Any) -> Any:
    """Create a PettingZoo `ParallelEnv` whose agents are `pacman`, `blinky`, `pinky`, `inky` and `sue`.

    Args:
        **options: `pacman` is any agent and `ghosts` any ghost team, which then controls that side. With
            `dict_observations=False` an observation is a plain `Box`, and the action mask is in the info.
            `obs_type`, `sensors`, `render_mode` and the other fields of `GameOptions` are as in `MsPacManEnv`.

    Returns:
        The environment.

    Raises:
        InputError: If an option is invalid, or the extra `pettingzoo` is not installed.

    Example:
        env = parallel_env(pacman="champion")
        observations, infos = env.reset(seed=0)
        actions = {ghost: env.action_space(ghost).sample(observations[ghost]["action_mask"]) for ghost in env.agents}
        observations, rewards, terminations, truncations, infos = env.step(actions)
    """
    with require_extra():
        from pacman_env.gym.parallel import MsPacManParallelEnv

    return MsPacManParallelEnv(**options)
