"""The Gymnasium wrapper `RecordReplays`."""

import copy
import tracemalloc

import numpy as np

from pacman_env.view.drawing import Camera
from replays.playback import open_replay
from replays.wrapper import RecordReplays
from tests.helpers.envs import ATARI_OPTIONS, make_env


def test_replay_contains_final_trajectory_after_restores(tmp_path):
    env = RecordReplays(make_env(rules="four-maze", ghosts="random", frameskip=2), tmp_path)
    base_env = env.unwrapped
    rng = np.random.default_rng(0)

    def take_random_steps(step_count):
        for action in np.repeat(rng.integers(4, size=step_count // 5), 5):
            env.step(action)

    env.reset(seed=1, options={"level": 2})
    take_random_steps(50)
    root_state = base_env.clone_state()
    base_env.restore_state(root_state, seed=7)
    take_random_steps(150)
    branch_state = base_env.clone_state()
    base_env.restore_state(root_state, seed=8)
    take_random_steps(3_000)
    assert base_env.game.over
    base_env.restore_state(branch_state, seed=9)
    take_random_steps(20)
    expected_state = base_env.game.states.tobytes()
    env.close()

    (path,) = tmp_path.iterdir()
    playback = open_replay(path)
    assert playback.replay.ticks == 440
    assert len(playback.replay.reseeds) == 2
    playback.seek(0)
    while playback.step():
        pass
    assert playback.game.states.tobytes() == expected_state


def test_episodic_life_episodes_share_one_file(tmp_path):
    env = RecordReplays(make_env(**ATARI_OPTIONS | {"max_episode_steps": None}), tmp_path)
    env.reset(seed=0)
    game = env.unwrapped.game
    rng = np.random.default_rng(0)
    reset_count = 0
    while not game.over:
        _, _, terminated, *_ = env.step(rng.integers(4))
        if terminated and not game.over:
            env.reset()
            reset_count += 1
    assert reset_count == 2
    (path,) = tmp_path.iterdir()
    playback = open_replay(path)
    playback.seek(game.time)
    assert playback.game.states.tobytes() == game.states.tobytes()


def test_replays_start_on_reset_frame_and_overwrite_nothing(tmp_path):
    reset_frames = {}
    for _ in range(2):
        env = RecordReplays(make_env(render_mode="rgb_array", frameskip=50), tmp_path)
        for seed in range(10):
            env.reset(seed=seed, options={"level": seed % 4})
            reset_frames[seed] = env.render()
            env.step(1)
        env.close()
    assert len(list(tmp_path.iterdir())) == 20
    for playback in map(open_replay, tmp_path.iterdir()):
        playback.seek(0)
        assert np.array_equal(Camera(playback.game).render(), reset_frames[playback.replay.seed])


def test_wrappers_and_copies_with_same_directory_and_seed_save_every_game(tmp_path):
    first_env = RecordReplays(make_env(frameskip=500), tmp_path)
    second_env = RecordReplays(make_env(frameskip=500), tmp_path)
    first_env.reset(seed=0)
    second_env.reset(seed=0)
    initial_state = first_env.unwrapped.clone_state()
    first_env.step(0)
    env_copy = copy.deepcopy(first_env)
    env_copy.unwrapped.restore_state(initial_state)
    env_copy.step(1)
    second_env.step(2)
    assert sorted(open_replay(path).moves[0] for path in tmp_path.iterdir()) == [0, 1, 2]


def test_memory_does_not_grow_with_episode_count(tmp_path):
    env = RecordReplays(make_env(frameskip=1_000), tmp_path)
    env.reset(seed=0)
    env.step(0)  # loads the kernels, which is slow under tracemalloc
    allocated_bytes = []
    tracemalloc.start()
    for seed in range(30):
        env.reset(seed=seed)
        env.step(0)
        allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert allocated_bytes[-1] - allocated_bytes[9] < 200_000  # one retained game would be 96 kB
