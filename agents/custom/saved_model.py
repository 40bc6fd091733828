"""Load a Stable-Baselines3 model from its zip file. The file contains pickles, so only `sb3:FILE` opens it."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from pacman_env.utils.errors import InputError, format_error, require_extra

# The settings that a user may have assigned to the model, and the observations that reveal `VecNormalize`.
_COPIED_ATTRIBUTES = ("obs_type", "sensors", "frameskip", "frame_stack", "_last_obs", "_last_original_obs")


class SavedModel:
    """A lazy proxy for the policy in a model file of any algorithm.

    The file is opened at the first attribute access. A stored setting that names it therefore runs no code, and a
    worker process receives only the path.

    Args:
        path: The model file. As in Stable-Baselines3, the suffix `.zip` is optional.

    Raises:
        InputError: If the file does not exist.
    """

    def __init__(self, path: str | Path) -> None:
        file = Path(path).expanduser()
        if not file.is_file():
            file = Path(f"{file}.zip")
        if not file.is_file():
            raise InputError(f"there is no model file {str(path)!r}")
        self.path = file.absolute()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(_load_policy(self.path, self.path.stat().st_mtime_ns), name)


@lru_cache(maxsize=16)
def _load_policy(path: Path, _mtime_ns: int) -> Any:
    """Load only the policy, which needs neither the algorithm's class nor the memory of a replay buffer."""
    with require_extra("rl"):
        from stable_baselines3.common.save_util import load_from_zip_file

        try:
            data: Any
            data, parameters, _ = load_from_zip_file(path, device="cpu")
            spaces = data["observation_space"], data["action_space"]
            policy = data["policy_class"](*spaces, lambda _progress: 0.0, **data["policy_kwargs"])
            policy.load_state_dict(parameters["policy"])
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and error.name == "sb3_contrib":
                raise
            raise InputError(f"{path}: cannot be loaded as a Stable-Baselines3 model ({format_error(error)})") from None
    vars(policy).update({name: data[name] for name in _COPIED_ATTRIBUTES if name in data})
    return policy
