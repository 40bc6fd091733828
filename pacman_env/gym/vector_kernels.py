"""The compiled loops of the vector environment. Each array argument other than `mazes` has one element per game."""

from pacman_env.action_repeat import repeat_action
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import I32, U8, Array, Flag, Record, Table
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.gym.stepping import STATUS_SIZE, get_status
from pacman_env.mazes.layout import Maze
from pacman_env.rules import is_over, start_game
from pacman_env.state import State


class Episode(Record):
    """The per-game state of the environment that is not part of the game's `State`."""

    step_count: I32
    last_move: U8
    lost_life: Flag  # set under `episodic_life`, so that the next episode continues this game
    is_done: Flag


@kernel
def are_valid_actions(actions: Array) -> bool:
    """Return whether every element of `actions` is a direction."""
    is_valid = True
    for index in range(len(actions)):
        is_valid &= 0 <= actions[index] < DIRECTION_COUNT
    return is_valid


@kernel
def start_episodes(
    games: Table[State], episodes: Table[Episode], mazes: Table[Maze], indices: Array, seeds: Array, level: int
) -> None:
    """Start the next episode of some of the games.

    Args:
        games: The states, which are updated in place.
        episodes: The episode record of each game, which is updated in place.
        mazes: The games' maze tables.
        indices: The indices of the games whose episodes start.
        seeds: A seed for each of `games`, which is used if a new game starts.
        level: The level on which a new game starts.
    """
    for index in indices:
        _start_episode(games[index], episodes[index], mazes, seeds[index], level)


@inlined
def _start_episode(game: State, episode: Episode, mazes: Table[Maze], seed: int, level: int) -> None:
    if not episode.lost_life:
        start_game(game, mazes, seed, level)
    episode.step_count = 0
    episode.lost_life = False
    episode.is_done = False


@kernel
def step_games(
    mazes: Table[Maze],
    frameskip: int,
    sticky_probability: float,
    episodic_life: bool,
    level: int,
    max_steps: int,
    games: Table[State],
    episodes: Table[Episode],
    actions: Array,
    rewards: Array,
    ghost_rewards: Array,
    terminated: Array,
    truncated: Array,
) -> None:
    """Step each game, or start its next episode if it is done.

    Args:
        mazes: The games' maze tables.
        frameskip: The maximum number of ticks per step.
        sticky_probability: The probability on each tick that the previous tick's move replaces the action.
        episodic_life: Whether the loss of a life terminates an episode.
        level: The level on which a new game starts.
        max_steps: The number of steps after which an episode is truncated.
        games: The states, which are updated in place. Each of the following arrays has one element per game.
        episodes: The episode records, which are updated in place.
        actions: Ms. Pac-Man's directions.
        rewards: Receives the points scored, or 0 where an episode starts.
        ghost_rewards: Receives the part of the points that was scored by eating ghosts.
        terminated: Receives whether the episode terminated.
        truncated: Receives whether the episode reached `max_steps`.
    """
    for index in range(len(games)):
        game = games[index]
        episode = episodes[index]
        if episode.is_done:
            _start_episode(game, episode, mazes, game.rng_state, level)
            rewards[index] = 0
            ghost_rewards[index] = 0
        else:
            episode.step_count += 1
            rewards[index], ghost_rewards[index], episode.last_move, episode.lost_life = repeat_action(
                game, mazes, None, actions[index], episode.last_move, frameskip, sticky_probability, episodic_life
            )
        terminated[index] = episode.lost_life or is_over(game)
        truncated[index] = episode.step_count >= max_steps
        episode.is_done = terminated[index] or truncated[index]


@kernel
def extend_steps(
    mazes: Table[Maze],
    sticky_probability: float,
    episodic_life: bool,
    ghost_actions: Array,
    games: Table[State],
    episodes: Table[Episode],
    actions: Array,
    rewards: Array,
    ghost_rewards: Array,
    terminated: Array,
) -> None:
    """Add one tick to the last `step_games`, in each game that did not restart or terminate.

    `ghost_actions` has the encoded ghost actions of each game. The tick's points are added to `rewards` and
    `ghost_rewards`, and `games`, `episodes` and `terminated` are updated in place. `mazes`, `sticky_probability`,
    `episodic_life` and `actions` are as in `step_games`.
    """
    for index in range(len(games)):
        game = games[index]
        episode = episodes[index]
        if episode.step_count and not terminated[index]:
            action = actions[index]
            points, ghost_points, episode.last_move, episode.lost_life = repeat_action(
                game, mazes, None, action, episode.last_move, 1, sticky_probability, episodic_life, ghost_actions[index]
            )
            rewards[index] += points
            ghost_rewards[index] += ghost_points
            terminated[index] = episode.lost_life or is_over(game)
            episode.is_done |= terminated[index]


@kernel
def read_game_summary(
    games: Table[State], episodes: Table[Episode], index: int, frameskip: int
) -> tuple[int, int, int, int, bool]:
    """Return the score, lives, level and step count of `games[index]`, and whether its next episode continues it.

    A step is `frameskip` ticks. The game continues if `episodes[index]` ended with the loss of a life.
    """
    game = games[index]
    step_count = (game.time + frameskip - 1) // frameskip
    return game.score, game.lives, game.level, step_count, episodes[index].lost_life


@kernel
def read_statuses(games: Table[State], mazes: Table[Maze], mask: Array, statuses: Array) -> None:
    """Write the status of each game in `mask` to its column of `statuses`, of shape (STATUS_SIZE, len(games)).

    `mazes` has the maze tables of `games`.
    """
    for index in range(len(games)):
        if mask[index]:
            status = get_status(games[index], mazes)
            for row in range(STATUS_SIZE):
                statuses[row, index] = status[row]
