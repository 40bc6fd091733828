"""The open-loop controller of Cully et al. (2015): 36 genes, each a level from 0 to 20, drive the 18 joints."""

import numpy as np

from pacman_env.compiled.records import Array

LEG_COUNT = 6
JOINTS_PER_LEG = 3  # swing, lift, knee
GENE_COUNT = 6 * LEG_COUNT  # for each leg: amplitude, phase and duty cycle of the swing, then of the lift
MAX_LEVEL = 20
SAMPLES_PER_PERIOD = 100  # the period is one second
JOINT_RANGES = np.array([np.pi / 8, np.pi / 4, np.pi / 4])  # the largest absolute angles, in radians

_TRIPOD_PHASES = zip((0, 10, 0, 0, 10, 0), (5, 15, 5, 15, 5, 15), strict=True)  # of the swing and the lift
TRIPOD_GAIT = np.array([(20, swing, 10, 5, lift, 10) for swing, lift in _TRIPOD_PHASES], np.uint8).ravel()


def _build_waveforms() -> Array:
    """Return one period of the square wave of each duty cycle level, smoothed by a 21-tap Gaussian filter."""
    taps = np.arange(-10, 11)
    weights = np.exp(-(taps**2) / (2 * 3**2))
    samples = np.arange(SAMPLES_PER_PERIOD)
    high_sample_counts = np.arange(MAX_LEVEL + 1)[:, None] * SAMPLES_PER_PERIOD // MAX_LEVEL
    square_waves = np.where(samples < high_sample_counts, 1.0, -1.0)
    windows = square_waves[:, (samples[:, None] + taps) % SAMPLES_PER_PERIOD]
    return windows @ (weights / weights.sum())


_WAVEFORMS = _build_waveforms()


def compute_joint_targets(genomes: Array, milliseconds: Array) -> Array:
    """Compute the target angles of gaits over time.

    Args:
        genomes: The gaits, of shape (batch_size, 36).
        milliseconds: The times as integers, of shape (time_count,).

    Returns:
        The angles in radians, of shape (batch_size, time_count, 18).
    """
    oscillators = genomes.reshape(len(genomes), 1, LEG_COUNT, 2, 3).astype(int)
    amplitude, phase, duty_cycle = np.moveaxis(oscillators, -1, 0)
    time_samples = milliseconds[:, None, None] * SAMPLES_PER_PERIOD // 1_000
    phase_samples = phase * SAMPLES_PER_PERIOD // MAX_LEVEL
    signals = _WAVEFORMS[duty_cycle, (time_samples + phase_samples) % SAMPLES_PER_PERIOD] * amplitude / MAX_LEVEL
    swing, lift = np.moveaxis(signals, -1, 0)
    targets = np.stack([swing, lift, -lift], axis=-1) * JOINT_RANGES  # the knee keeps the shin vertical
    return targets.reshape(len(genomes), len(milliseconds), -1)
