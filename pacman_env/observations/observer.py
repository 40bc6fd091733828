"""Compute observations of one type for a batch of games. The kernels are in `sensors`, `flat` and `images`."""

from collections.abc import Iterable
from functools import partial
from typing import Any, cast

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space

from pacman_env.compiled.jit import DirectKernelCall
from pacman_env.compiled.records import Array, RecordArray
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.tables import load_mazes
from pacman_env.observations import images
from pacman_env.observations.flat import get_flat_names, make_flat_layout, observe_flat
from pacman_env.observations.sensors import allocate_sensor_buffers, observe_sensors
from pacman_env.options import MAX_MAZES, GameOptions
from pacman_env.sensors.loading import load_sensors
from pacman_env.sensors.names import SensorSelection, sensor_names, sensor_table
from pacman_env.state import State
from pacman_env.utils.errors import validate_choice, validate_integer
from pacman_env.utils.plugins import get_short_name

# The kernel and the background function of each image type.
_IMAGE_TYPES = {
    "grid": (images.observe_grid, images.make_grid_background),
    "rgb": (images.observe_rgb, images.make_rgb_background),
    "grayscale": (images.observe_grayscale, images.make_grayscale_background),
}
OBS_TYPES = ("sensors", "flat", *_IMAGE_TYPES)
MAX_FRAME_STACK = 64


class Observer:
    """Converts game states to observations, and keeps each game's frame stack.

    Args:
        options: The games' options.
        obs_type: One of `OBS_TYPES`.
        sensors: The sensors of the type `sensors`. The default is the mode's set.
        count: The number of games.
        frame_stack: The number of frames to stack along a new first axis, oldest first, or None for one plain frame.
            As in Gymnasium's `FrameStackObservation`, an episode starts with copies of its first frame.

    Attributes:
        space: The space of one game's observations.
        sensors: The selected sensors by name.
        sensor_names: The short name of each column, or for the type `flat` of each element.
        batch_shape: The shape of an array with one unstacked frame for each game.

    Raises:
        InputError: If `obs_type` or a sensor is unknown, or `frame_stack` is out of range.
    """

    def __init__(
        self,
        options: GameOptions,
        obs_type: str = "sensors",
        sensors: SensorSelection | None = None,
        count: int = 1,
        frame_stack: int | None = None,
    ) -> None:
        self.options = options
        self.obs_type = validate_choice(obs_type, OBS_TYPES, "observation type")
        self.sensors = sensor_table(sensor_names(load_sensors(sensors, options.mode)))
        self.sensor_names = tuple(map(get_short_name, self.sensors))
        graphs, self._mazes = load_mazes(options.mazes)
        self._missing_backgrounds: set[int] = set()  # in a large maze pool, a background is drawn on first use
        self._kernel_data: Array  # the kernel's third argument
        self.space: Box[Any]
        if self.obs_type == "sensors":
            self._kernel = DirectKernelCall(observe_sensors)
            self._kernel_data = allocate_sensor_buffers(self.sensors, count)
            bounds = np.array([[sensor.bounds for sensor in self.sensors.values()]] * DIRECTION_COUNT, np.float32)
            self.space = Box(bounds[..., 0], bounds[..., 1])
        elif self.obs_type == "flat":
            self.sensor_names = get_flat_names(options.mazes)
            self._kernel = DirectKernelCall(observe_flat)
            self._kernel_data = make_flat_layout(graphs, self.sensor_names)
            self.space = Box(0, 1, (len(self.sensor_names),), np.float32)
        else:
            observe_images, make_background = _IMAGE_TYPES[self.obs_type]
            self._kernel = DirectKernelCall(observe_images)
            self._make_background = partial(make_background, graphs)
            frame_shape = self._make_background(0).shape
            self._kernel_data = np.zeros((len(graphs), *frame_shape), np.uint8)
            self._missing_backgrounds = set(range(len(graphs)))
            if len(graphs) <= MAX_MAZES:
                self._draw_backgrounds(range(len(graphs)))
            self.space = Box(0, 255, frame_shape, np.uint8)
        self.batch_shape = (count, *self.space.shape)
        self.dtype = self.space.dtype

        if frame_stack is not None:
            frame_stack = validate_integer(frame_stack, 1, MAX_FRAME_STACK, "frame_stack")
        self.frame_stack = frame_stack
        depth = self.frame_stack or 0
        self._ring_buffer = np.zeros((count, depth, *self.space.shape), self.dtype)
        self._slot_order = list(range(depth))  # oldest first
        if self.frame_stack:
            self.space = cast(Box, batch_space(self.space, depth))

    def observe(self, states: RecordArray[State], is_first: bool | Array = False) -> Array:
        """Compute the games' frames, and push them onto the frame stacks.

        Args:
            states: An array of `count` game states.
            is_first: Whether this is an episode's first observation, for all games or as a mask of the games.

        Returns:
            A new array with one observation for each game.
        """
        frames = np.empty(self.batch_shape, self.dtype)
        if self._missing_backgrounds:
            self._draw_backgrounds(states["maze"].tolist())
        self._kernel.call(states, self._mazes, self._kernel_data, frames)
        return self.push_frames(frames, is_first) if self.frame_stack else frames

    def observe_into(self, states: RecordArray[State], out: Array, chunk: slice) -> None:
        """Compute the frames of some games without stacking them. Threads may process disjoint chunks concurrently.

        Args:
            states: An array of `count` game states.
            out: The array of shape `batch_shape` that receives the frames.
            chunk: The slice of `states` to read and of `out` to write.
        """
        kernel_data = self._kernel_data[chunk] if self.obs_type == "sensors" else self._kernel_data
        if self._missing_backgrounds:
            self._draw_backgrounds(states["maze"][chunk].tolist())
        self._kernel.call(states[chunk], self._mazes, kernel_data, out[chunk])

    def push_frames(self, frames: Array, is_first: bool | Array = False) -> Array:
        """Replace the oldest frame of each game's stack.

        Args:
            frames: One frame for each game, from `observe_into`.
            is_first: As for `observe`.

        Returns:
            The observations, which without `frame_stack` are `frames`.
        """
        if not self.frame_stack:
            return frames
        oldest_slot = self._slot_order.pop(0)
        self._slot_order.append(oldest_slot)
        self._ring_buffer[:, oldest_slot] = frames
        if is_first is False:
            return self.get_stacks()
        return self.reset_stacks(frames, slice(None) if is_first is True else is_first)

    def reset_stacks(self, frames: Array, selection: Array | slice) -> Array:
        """Fill some games' stacks with copies of their frame, and leave the other stacks unchanged.

        Args:
            frames: One frame for each game.
            selection: A mask or a slice of the games.

        Returns:
            The observations, which without `frame_stack` are `frames`.
        """
        if not self.frame_stack:
            return frames
        self._ring_buffer[selection] = frames[selection, None]
        return self.get_stacks()

    def observe_restarted(self, states: RecordArray[State], observations: Array, indices: Array) -> None:
        """Overwrite `observations[indices]` with the first observations of the new episodes in `states[indices]`."""
        frames = np.empty(self.batch_shape, self.dtype) if self.frame_stack else observations
        for index in indices.tolist():
            self.observe_into(states, frames, slice(index, index + 1))
        if self.frame_stack:
            stacks = frames[indices, None]
            observations[indices] = stacks
            self._ring_buffer[indices] = stacks

    def get_stacks(self) -> Array:
        """Return a copy of the frame stacks, with shape (count, frame_stack, *frame_shape)."""
        return self._ring_buffer.take(self._slot_order, axis=1)

    def set_stacks(self, stacks: Array) -> None:
        """Replace the frame stacks with `stacks`, a result of `get_stacks`."""
        self._ring_buffer[:, self._slot_order] = stacks

    def _draw_backgrounds(self, maze_indices: Iterable[int]) -> None:
        for maze_index in self._missing_backgrounds.intersection(maze_indices):
            self._kernel_data[maze_index] = self._make_background(maze_index)
            self._missing_backgrounds.discard(maze_index)

    def __reduce__(self) -> tuple[Any, ...]:
        """Rebuild the tables in a copy, because they are large and contain addresses valid only in this process."""
        sensors = [sensor.function or name for name, sensor in self.sensors.items()]
        arguments = (self.options, self.obs_type, sensors, self.batch_shape[0], self.frame_stack)
        return Observer, arguments, {"_ring_buffer": self.get_stacks()}
