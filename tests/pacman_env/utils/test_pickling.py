"""Pickling of struct classes that a worker cannot import."""

import pickle
from typing import Annotated

import msgspec
import pytest

from pacman_env.options import GameOptions
from pacman_env.utils.pickling import dumps


def copy_by_pickle(value):
    return pickle.loads(dumps(value))


@pytest.fixture
def local_class():
    class LocalOptions(GameOptions, kw_only=True):
        size: Annotated[int, msgspec.Meta(ge=1, description="the size")] = 3
        history: list[int] = []

        def __post_init__(self):
            super().__post_init__()
            self.size += 10

        def clone(self):
            return LocalOptions(size=self.size)

    return LocalOptions


def test_local_struct_class_is_copied_once(local_class):
    copied_class = copy_by_pickle(local_class)
    assert copied_class is not local_class
    assert copy_by_pickle(local_class) is copied_class


def test_copied_class_has_defaults_and_methods(local_class):
    copied_class = copy_by_pickle(local_class)
    options = msgspec.convert({"mode": "BLENDED", "size": 5}, copied_class)
    assert options.mode == "blended"
    assert options.size == 15
    assert options.history == []
    assert options.clone().size == 25
    assert type(options.clone()) is copied_class


@pytest.mark.parametrize("invalid_fields", [{"size": 0}, {"unknown": 1}])
def test_copied_class_validates_fields(invalid_fields, local_class):
    copied_class = copy_by_pickle(local_class)
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(invalid_fields, copied_class)


def test_copied_class_has_struct_options():
    class Point(msgspec.Struct, frozen=True, array_like=True):
        x: int

    point = copy_by_pickle(Point(4))
    assert msgspec.json.encode(point) == b"[4]"
    assert point in {copy_by_pickle(Point(4))}


def test_importable_class_is_pickled_by_name():
    assert copy_by_pickle(GameOptions) is GameOptions
