"""Train MaskablePPO, then evaluate it and `random` on held-out games: python docs/examples/ppo.py [STEPS [GAMES]]"""

import sys

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from agents.evaluation import evaluate
from pacman_env.gym.sb3 import MsPacManVecEnv

step_count = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
game_count = int(sys.argv[2]) if len(sys.argv) > 2 else 100
torch.set_num_threads(1)

env = VecNormalize(MsPacManVecEnv(16, frameskip=2), norm_obs=False)
model = MaskablePPO("MlpPolicy", env, n_steps=128, batch_size=256, n_epochs=4, learning_rate=1e-3, seed=0)
model.learn(step_count)

for agent in (model, "random"):
    print(evaluate(agent, games=game_count))
