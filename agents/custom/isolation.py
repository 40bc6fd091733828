"""Isolate the module state of users' code, so that each game is independent of earlier games."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from agents.agent import Agent, load_agent
from pacman_env.utils.module_state import isolate_module_state
from pacman_env.utils.plugins import is_reference


@contextmanager
def isolate_agent(agent: Agent, scope: object) -> Iterator[Agent]:
    """Yield the agent for one game, and then restore its module state. `scope` is as in `isolate_module_state`."""
    if not agent.reference:
        yield agent
        return
    with isolate_module_state(agent.reference, scope) as code:
        yield replace(agent, custom=load_agent(code).custom)


@contextmanager
def isolate_team(source: str, scope: object) -> Iterator[None]:
    """Restore the module state of a Python team after one game. Load the team from `source` inside the block.

    `scope` is a hashable value that is equal for all games of one evaluation, which share one snapshot.
    """
    if not is_reference(source):
        yield
        return
    with isolate_module_state(source, scope):
        yield
