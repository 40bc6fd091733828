"""Train an agent by masked PPO, as a baseline for evolution. It runs on one thread, and requires the extra `rl`.

The algorithm is proximal policy optimization (Schulman et al., 2017) with generalized advantage estimation (Schulman
et al., 2016). It is all in this file, which can be copied and changed. As in the evolved agents, one small network
scores each direction from that direction's sensors, so the trained policy is saved as an ordinary agent file.
"""

import argparse
import itertools
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from agents.networks.network import Module, Network
from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.runs.checkpoint import CheckpointFormat, RunState
from evolution.runs.command import add_code_change_flag, add_resume_hint, collect_settings_layers, quote_path
from evolution.runs.directory import LogRow, create_run_directory
from evolution.runs.driver import Run, RunStatus, drive_run
from evolution.runs.state_codec import extract_substate, merge_substates
from pacman_env.compiled.records import Array
from pacman_env.options import GameOptions, get_game_fields
from pacman_env.sensors.loading import load_sensors
from pacman_env.sensors.names import sensor_names, sensor_table
from pacman_env.utils.commands import CommandParser, format_command_line, print_json, run_command
from pacman_env.utils.errors import InputError, require_extra
from pacman_env.utils.files import AnyPath, write_file
from pacman_env.utils.provenance import get_provenance
from pacman_env.utils.seeds import Seed, SeedStream, generate_game_seeds, seed_global_rngs
from pacman_env.utils.settings import add_flags, make_settings, validate_settings
from pacman_env.utils.threads import limit_threads

if TYPE_CHECKING:
    from torch import Tensor
    from torch.optim import Optimizer

    from agents.agent import Agent
    from agents.evaluation import Report
    from pacman_env.gym.resumable import ResumableVectorEnv

POINTS_PER_REWARD = 1_000
# One step changes a distance reading by only 0.005. Copies scaled by these gains resolve short distances.
DISTANCE_GAINS = (5.0, 20.0)
# These normalize the features to about [-1, 1].
FEATURE_CENTER = 0.5
FEATURE_SCALE = 2.0
MAX_GRADIENT_NORM = 0.5
MAX_LOG_ROWS = 40
LOG_GAME_COUNT = 50
LOG_COLUMNS = ("steps", "ticks", "cpu_seconds", "best_score")
MASKED_LOGIT = -1e9
CHECKPOINT_FORMAT = "ppo-checkpoint"
CHECKPOINT_VERSION = 1
PACKAGES = ("torch",)  # recorded in the provenance, besides the main libraries


class PPOSettings(GameOptions, kw_only=True):
    """The game options, the training budget and the hyperparameters of PPO."""

    sensors: Annotated[tuple[str, ...], Meta(description="sensor sets and sensor names (default: the mode's set)")] = ()
    steps: Annotated[
        int, Meta(ge=1, description="the budget of environment steps, rounded up to a multiple of the batch size")
    ] = 36_000_000
    seed: Seed = 0
    frameskip: Annotated[int, Meta(ge=1, le=100, description="the ticks per step (action repeat) in training")] = 2
    hidden: Annotated[int, Meta(ge=1, le=64, description="the size of each of the two hidden layers")] = 32
    num_envs: Annotated[int, Meta(ge=1, le=4_096, description="the number of parallel environments")] = 512
    rollout: Annotated[int, Meta(ge=2, le=512, description="the steps per environment between updates")] = 64
    epochs: Annotated[int, Meta(ge=1, le=100, description="the optimization epochs per rollout")] = 2
    minibatch: Annotated[int, Meta(ge=1, description="the minibatch size, in steps")] = 1_024
    learning_rate: Annotated[
        float, Meta(gt=0, le=1, description="Adam's initial learning rate, which decays linearly to 0")
    ] = 0.002
    gamma: Annotated[float, Meta(ge=0, le=1, description="the discount factor per step")] = 0.998
    gae_lambda: Annotated[float, Meta(ge=0, le=1, description="the lambda of generalized advantage estimation")] = 0.93
    clip: Annotated[float, Meta(gt=0, le=1, description="the clip range (epsilon) of the probability ratio")] = 0.2
    entropy_weight: Annotated[float, Meta(ge=0, le=1, description="the coefficient of the entropy bonus")] = 0.01
    value_weight: Annotated[float, Meta(ge=0, le=100, description="the coefficient of the value loss")] = 0.1


class Rollout(NamedTuple):
    """A batch of training data. The first axis of each tensor is the step, from the last to the first."""

    features: Tensor
    masks: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class ActorCritic:
    """A policy and a value function with a shared body of two tanh layers, which is applied to each direction.

    The actor maps a direction's hidden vector to its logit. The critic reads the mean over the open directions.

    Args:
        sensors: The names of the input sensors, which must include `bias`.
        hidden_size: The size of each layer of the body.
    """

    def __init__(self, sensors: tuple[str, ...], hidden_size: int) -> None:
        from torch import nn

        self.sensors = sensors
        self.distance_columns = [
            column for column, sensor in enumerate(sensor_table(sensors).values()) if sensor.is_distance
        ]
        self.input_size = len(sensors) + len(DISTANCE_GAINS) * len(self.distance_columns)
        self.body = nn.Sequential(
            nn.Linear(self.input_size, hidden_size), nn.Tanh(), nn.Linear(hidden_size, hidden_size), nn.Tanh()
        )
        self.actor = nn.Linear(hidden_size, 1)
        self.critic = nn.Sequential(nn.Linear(hidden_size, 2 * hidden_size), nn.ReLU(), nn.Linear(2 * hidden_size, 1))
        self.parameters = list(nn.ModuleList([self.body, self.actor, self.critic]).parameters())

    def extract_features(self, observations: Array) -> Tensor:
        """Compute the body's input. Like the network of an agent file, it first applies tanh to the readings.

        Args:
            observations: The sensor readings, with shape (..., 4, sensors).

        Returns:
            The features, with shape (..., 4, input_size).
        """
        import torch

        readings = torch.from_numpy(observations).tanh()
        distances = readings[..., self.distance_columns]
        scaled_distances = [(gain * distances).tanh() for gain in DISTANCE_GAINS]
        return FEATURE_SCALE * (torch.cat([readings, *scaled_distances], -1) - FEATURE_CENTER)

    def __call__(self, features: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Run the forward pass.

        Args:
            features: The result of `extract_features`.
            masks: True for each open direction, with shape (..., 4).

        Returns:
            The log probabilities, with shape (..., 4), and the state values, with shape (...).
        """
        hidden = self.body(features)
        logits = self.actor(hidden).squeeze(-1).masked_fill(~masks, MASKED_LOGIT)
        pooling_weights = masks / masks.sum(-1, keepdim=True)
        pooled = (hidden * pooling_weights.unsqueeze(-1)).sum(-2)
        return logits.log_softmax(-1), self.critic(pooled).squeeze(-1)

    def to_network(self, settings: PPOSettings) -> Network:
        """Convert the actor to a network that takes the most probable direction on every tick.

        Args:
            settings: The settings to record as the network's mode and origin.
        """
        # Each scaled copy of a distance becomes a hidden neuron with one link.
        scaled_inputs = itertools.product(DISTANCE_GAINS, self.distance_columns)
        links = [(column, neuron, gain) for neuron, (gain, column) in enumerate(scaled_inputs, len(self.sensors))]
        bias_sensor = self.sensors.index("bias")
        bias_activation = float(np.tanh(1))
        sources = range(self.input_size)
        for layer in (self.body[0], self.body[2], self.actor):
            weights = layer.weight.detach().numpy()
            biases = layer.bias.detach().numpy()
            if layer is self.body[0]:  # folds the feature normalization into the first layer
                biases = biases - FEATURE_SCALE * FEATURE_CENTER * weights.sum(axis=1)
                weights = FEATURE_SCALE * weights
            targets = range(sources.stop, sources.stop + len(biases))
            for target, row, bias in zip(targets, weights.tolist(), biases.tolist(), strict=True):
                links += [(source, target, weight) for source, weight in zip(sources, row, strict=True)]
                links.append((bias_sensor, target, bias / bias_activation))
            sources = targets
        return Network(
            sensors=self.sensors,
            arbitration="preference",
            mode=settings.mode,
            origin={"method": "ppo", "settings": msgspec.to_builtins(settings)},
            neurons=sources.stop,
            modules=[Module(sources.start)],
            links=[(source, target, float(f"{weight:.7g}")) for source, target, weight in links],
        )


def make_envs(settings: PPOSettings, sensors: tuple[str, ...]) -> ResumableVectorEnv:
    """Create the training environments, with same-step autoreset so that every step is a transition.

    Args:
        settings: The game options, the seed, `num_envs` and `frameskip`.
        sensors: The names of the observed sensors.
    """
    from pacman_env.gym.resumable import ResumableVectorEnv

    seeds = generate_game_seeds(settings.seed, SeedStream.PPO_GAMES, settings.num_envs)
    return ResumableVectorEnv(
        seeds, threads=1, sensors=sensors, frameskip=settings.frameskip, **get_game_fields(settings)
    )


def collect_rollout(model: ActorCritic, envs: ResumableVectorEnv, settings: PPOSettings) -> Rollout:
    """Sample actions from the policy, and compute their generalized advantage estimates.

    Args:
        model: The policy and the value function.
        envs: The environments, which continue from their current states.
        settings: The rollout length, `gamma` and `gae_lambda`.

    Returns:
        The `settings.rollout` steps of each environment.
    """
    import torch

    transitions = []
    with torch.no_grad():
        for _ in range(settings.rollout):
            features = model.extract_features(envs.observations)
            masks = torch.from_numpy(envs.action_masks)
            log_probs, values = model(features, masks)
            actions = torch.multinomial(log_probs.exp(), 1)
            points, terminated = envs.step(actions.numpy().ravel())
            rewards = torch.from_numpy(points / POINTS_PER_REWARD).float()
            is_nonterminal = torch.from_numpy(~terminated)
            transitions.append(
                (features, masks, actions, log_probs.gather(1, actions), values, rewards, is_nonterminal)
            )
        _, next_values = model(model.extract_features(envs.observations), torch.from_numpy(envs.action_masks))

    advantage = 0
    rows = []
    for *policy_data, values, rewards, is_nonterminal in reversed(transitions):
        discount = settings.gamma * is_nonterminal
        advantage = rewards + discount * (next_values + settings.gae_lambda * advantage) - values
        rows.append((*policy_data, advantage, values + advantage))
        next_values = values
    return Rollout(*map(torch.cat, zip(*rows, strict=True)))


def update_model(model: ActorCritic, optimizer: Optimizer, rollout: Rollout, settings: PPOSettings) -> None:
    """Optimize PPO's clipped surrogate objective, with advantages normalized over the rollout.

    Args:
        model: The model, which is updated in place.
        optimizer: The optimizer of `model.parameters`.
        rollout: The result of `collect_rollout`.
        settings: The epoch count, the minibatch size and the loss coefficients.
    """
    import torch

    advantages = rollout.advantages
    rollout = rollout._replace(advantages=(advantages - advantages.mean()) / (advantages.std() + 1e-8))
    for _ in range(settings.epochs):
        for indices in torch.randperm(len(advantages)).split(settings.minibatch):
            batch = Rollout(*(tensor.index_select(0, indices) for tensor in rollout))
            log_probs, values = model(batch.features, batch.masks)
            ratios = (log_probs.gather(1, batch.actions) - batch.log_probs).exp().squeeze(1)
            clipped_ratios = ratios.clamp(1 - settings.clip, 1 + settings.clip)
            surrogate = torch.minimum(ratios * batch.advantages, clipped_ratios * batch.advantages).mean()
            entropy = -(log_probs.exp() * log_probs).sum(1).mean()
            value_loss = (values - batch.returns).square().mean()
            loss = settings.value_weight * value_loss - surrogate - settings.entropy_weight * entropy

            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters, MAX_GRADIENT_NORM, foreach=True)
            optimizer.step()


class _CheckpointHeader(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: str = CHECKPOINT_FORMAT
    version: int = CHECKPOINT_VERSION
    settings: dict[str, Any]
    update_count: Annotated[int, Meta(ge=1)]
    cpu_seconds: float
    log: Annotated[list[LogRow], Meta(min_length=1)]


class PPORun(Run):
    """PPO as a run of the driver, in which a generation is one rollout and one update. It uses torch's global RNG.

    Args:
        settings: Validated settings, with inline mazes.

    Attributes:
        report: The final actor's evaluation, which `compute_results` sets.
    """

    budget_settings = ()  # the learning-rate schedule depends on `steps`, so a run cannot be extended
    checkpoint_format = CheckpointFormat(_CheckpointHeader, CHECKPOINT_FORMAT, CHECKPOINT_VERSION)
    settings_rules = GAME_SETTINGS_RULES
    report: Report

    def __init__(self, settings: PPOSettings) -> None:
        import torch

        self.settings = settings
        self.log = []
        self._game_options = GameOptions(**get_game_fields(settings))
        self._model = ActorCritic(_get_input_sensors(settings), settings.hidden)
        self._optimizer = torch.optim.Adam(self._model.parameters, eps=1e-5, fused=True)
        self._envs = make_envs(settings, self._model.sensors)
        self._batch_size = settings.num_envs * settings.rollout
        self._total_updates = -(-settings.steps // self._batch_size)  # rounds up
        self._update_count = 0
        self._cpu_seconds = 0.0

    def has_budget(self) -> bool:
        """Return whether an update remains."""
        return self._update_count < self._total_updates

    def advance(self) -> None:
        """Collect a rollout, update the model, and append a log row if one is due."""
        start_time = time.process_time()
        remaining_fraction = 1 - self._update_count / self._total_updates
        self._optimizer.param_groups[0]["lr"] = self.settings.learning_rate * remaining_fraction
        rollout = collect_rollout(self._model, self._envs, self.settings)
        update_model(self._model, self._optimizer, rollout, self.settings)
        self._update_count += 1
        self._cpu_seconds += time.process_time() - start_time

        # The spacing is quadratic, so that the rows are densest at the start.
        next_row_update = self._total_updates * ((len(self.log) + 1) / MAX_LOG_ROWS) ** 2
        if not self.log or self._update_count >= min(next_row_update, self._total_updates):
            self.log.append(self._compute_log_row())

    def get_status(self) -> RunStatus:
        """Return the progress in steps, with the last logged score."""
        note = f"score {self.log[-1]['best_score']:,.0f}" if self.log else ""
        return RunStatus(self._update_count * self._batch_size, self._total_updates * self._batch_size, "steps", note)

    def state_dict(self) -> RunState:
        """Return the model, Adam's moments, torch's RNG state, the games in progress and the log."""
        header = _CheckpointHeader(
            settings=msgspec.to_builtins(self.settings),
            update_count=self._update_count,
            cpu_seconds=self._cpu_seconds,
            log=self.log,
        )
        arrays = {name: tensor.numpy().copy() for name, tensor in self._get_state_tensors().items()}
        return RunState(header, arrays | merge_substates({"games": self._envs.state_dict()}))

    def load_state_dict(self, state: RunState) -> None:
        """Continue from `state`, a result of `state_dict`.

        Raises:
            InputError: If `state` is corrupt.
        """
        import torch

        header = state.header
        if header.update_count > self._total_updates:
            raise InputError(f"update_count is {header.update_count}, expected at most {self._total_updates}")
        if any(list(row) != list(LOG_COLUMNS) for row in header.log):
            raise InputError(f"each log row must have the columns {', '.join(LOG_COLUMNS)}")
        for parameter in self._model.parameters:  # Adam creates its state in the first step
            parameter.grad = torch.zeros_like(parameter)
        self._optimizer.step()
        tensors = self._get_state_tensors()
        for name, tensor in tensors.items():
            expected = tensor.numpy()
            actual = state.arrays.get(name)
            if actual is None or actual.shape != expected.shape or actual.dtype != expected.dtype:
                raise InputError(f"{name} must be a {expected.dtype} array of shape {expected.shape}")
            tensor.copy_(torch.from_numpy(actual))
        try:
            torch.set_rng_state(tensors["rng_state"])
        except RuntimeError as error:
            raise InputError(f"rng_state is corrupt: {error}") from None
        self._envs.load_state_dict(extract_substate(state.arrays, "games"))
        self._update_count = header.update_count
        self._cpu_seconds = header.cpu_seconds
        self.log = header.log

    def compute_results(self) -> bool:
        """Evaluate the final actor on held-out games. No partial generation is run."""
        from agents.evaluation import evaluate

        self.report = evaluate(self._make_agent(), self._game_options, seed=self.settings.seed)
        return False

    def write_preview(self, run_directory: Path) -> None:
        """Write the current actor to `run_directory` as an agent file."""
        from evolution.modular.run_files import CHAMPION_FILE

        self._model.to_network(self.settings).save(run_directory / CHAMPION_FILE)

    def write_results(self, run_directory: Path) -> None:
        """Write the final actor and its report to `run_directory`."""
        from evolution.modular.run_files import SCORES_FILE

        self.write_preview(run_directory)
        scores = _serialize_report(self.report)
        del scores["seconds"]
        write_file(run_directory / SCORES_FILE, msgspec.json.format(msgspec.json.encode(scores)) + b"\n")

    def get_derived_settings(self) -> dict[str, Any]:
        """Return no settings, since none is derived from the others."""
        return {}

    def get_packages(self) -> tuple[str, ...]:
        """Return the distributions to record besides the main libraries."""
        return PACKAGES

    def _get_state_tensors(self) -> dict[str, Tensor]:
        """Return the tensors to checkpoint, by name. All but `rng_state` share memory with the live ones."""
        import torch

        tensors = {"rng_state": torch.get_rng_state()}
        for index, parameter in enumerate(self._model.parameters):
            tensors[f"parameter_{index}"] = parameter.detach()
            for name, tensor in self._optimizer.state[parameter].items():
                tensors[f"parameter_{index}_{name}"] = tensor
        return tensors

    def _make_agent(self) -> Agent:
        from agents.agent import Agent
        from evolution.modular.run_files import CHAMPION_FILE

        return Agent(CHAMPION_FILE, self._model.to_network(self.settings))

    def _compute_log_row(self) -> LogRow:
        from agents.engine.batch_runner import BatchRunner

        seeds = generate_game_seeds(self.settings.seed, SeedStream.PPO_LOG, LOG_GAME_COUNT, self._update_count)
        scores = BatchRunner(self._game_options).play(self._make_agent().build_policy(), seeds).outcomes["score"]
        steps = self._update_count * self._batch_size
        ticks = steps * self.settings.frameskip
        values = (steps, ticks, round(self._cpu_seconds, 2), round(float(scores.mean()), 1))
        return dict(zip(LOG_COLUMNS, values, strict=True))


def train_ppo(
    settings: PPOSettings,
    out: AnyPath | None = None,
    *,
    resume: bool = False,
    allow_code_change: bool = False,
    progress: bool = False,
) -> tuple[Path, Report]:
    """Train an agent by masked PPO, and evaluate it on 1,000 held-out games.

    Args:
        settings: The game, the budget and the hyperparameters.
        out: The run's directory, which must be new or empty unless `resume` is true. The default is a new one
            under `runs/`.
        resume: Whether to continue the run in `out`, which must have the same settings.
        allow_code_change: Whether to resume although a Python sensor or ghost team has changed.
        progress: Whether to show a progress bar.

    Returns:
        The run's directory, and the agent's report.

    Raises:
        InputError: If a setting is invalid, torch is not installed, or `out` cannot be used or resumed.

    Example:
        run_directory, report = train_ppo(PPOSettings(steps=1_000_000, seed=1))
    """
    settings = _resolve_settings(settings)
    if resume and out is None:
        raise InputError("resume=True requires out, the directory of the run to continue")
    run_directory = _create_run_directory(settings) if out is None else Path(out)
    # torch's sums depend on the thread count.
    with limit_threads(), seed_global_rngs(settings.seed, SeedStream.PPO, torch_seed=settings.seed):
        ppo_run = PPORun(settings)
        drive_run(ppo_run, run_directory, resume=resume, allow_code_change=allow_code_change, progress=progress)
    return run_directory, ppo_run.report


def _resolve_settings(settings: PPOSettings) -> PPOSettings:
    """Validate the settings before any directory is created, and inline their maze and team files."""
    with require_extra("rl"):
        import torch  # noqa: F401

    from pacman_env.game import Game

    settings = validate_settings(settings)
    _get_input_sensors(settings)
    game_options = Game(settings).options
    return msgspec.structs.replace(settings, mazes=game_options.mazes, ghosts=game_options.ghosts)


def _get_input_sensors(settings: PPOSettings) -> tuple[str, ...]:
    sensors = sensor_names(load_sensors(settings.sensors or None, settings.mode))
    return sensors if "bias" in sensors else ("bias", *sensors)


def _create_run_directory(settings: PPOSettings) -> Path:
    return create_run_directory(f"{settings.mode}-ppo")


def _serialize_report(report: Report) -> dict[str, Any]:
    return msgspec.structs.asdict(report) | {"provenance": get_provenance(PACKAGES)}


def run(args: argparse.Namespace) -> None:
    """Train with the settings of the flags in `args`, or of the run that is resumed, and print the agent's report."""
    values: dict[str, Any] = {}
    for layer in collect_settings_layers(args, PPOSettings, {}, GAME_SETTINGS_RULES):
        values |= layer
    settings = _resolve_settings(make_settings(PPOSettings, values))
    run_directory = args.out or _create_run_directory(settings)
    with add_resume_hint("evolution.ppo", run_directory):
        _, report = train_ppo(
            settings,
            run_directory,
            resume=args.resume,
            allow_code_change=args.allow_code_change,
            progress=not args.json,
        )
    if args.json:
        print_json({"out": str(run_directory), **_serialize_report(report)})
    else:
        print(f"{report}\nWatch it play:\n  {format_command_line('agents.watch')} {quote_path(run_directory)}")


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("evolution.ppo", __doc__)
    add_flags(parser, PPOSettings)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run's directory (default: a new one under runs/)")
    parser.add_argument("--resume", action="store_true", help="continue the run in --out")
    add_code_change_flag(parser)
    parser.add_argument("--json", action="store_true", help="print only the result, as JSON")
    parser.set_defaults(preset=None, config=None)
    run_command(parser, run)


if __name__ == "__main__":
    main()
