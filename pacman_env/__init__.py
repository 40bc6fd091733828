"""Ms. Pac-Man as in the neuroevolution literature. Importing this package registers its Gymnasium ids."""

import os

# threadpoolctl cannot limit macOS's BLAS, whose sums depend on the thread count. It reads this when NumPy loads.
os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import gymnasium
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# The modes are not imported from `options`, so that importing a utility module loads nothing about the game.
for _mode in ("blended", "interleaved"):
    gymnasium.register(
        id=f"MsPacMan-{_mode.title()}-v0",
        entry_point="pacman_env.gym.single:MsPacManEnv",
        vector_entry_point="pacman_env.gym.vector:MsPacManVectorEnv",
        kwargs={"mode": _mode},
        # The environment performs the checks of these wrappers itself, at a fraction of their cost.
        order_enforce=False,
        disable_env_checker=True,
    )
