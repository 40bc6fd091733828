from pathlib import Path

import pytest

from pacman_env.utils.player_spec import PlayerKind, parse_player_spec


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (" Champion ", (PlayerKind.BUILT_IN, "champion", None, "")),
        ("builtin:other", (PlayerKind.BUILT_IN, "other", None, "")),
        ("./champion", (PlayerKind.PATH, "./champion", Path("champion"), "")),
        (Path("champion"), (PlayerKind.PATH, "champion", Path("champion"), "")),
        ('{"name": "a.py:b"}', (PlayerKind.INLINE_NETWORK, '{"name": "a.py:b"}', None, "")),
        ("SB3:Model.zip", (PlayerKind.SB3_MODEL, "SB3:Model.zip", Path("Model.zip"), "")),
        ("lab/mine.py", (PlayerKind.PYTHON_FILE, "lab/mine.py", Path("lab/mine.py"), "")),
        ("mine:Agent.act", (PlayerKind.REFERENCE, "mine:Agent.act", Path("mine.py"), "Agent.act")),
        ("C:/lab/mine.py:act", (PlayerKind.REFERENCE, "C:/lab/mine.py:act", Path("C:/lab/mine.py"), "act")),
    ],
)
def test_each_form_is_classified(source, expected):
    assert parse_player_spec(source, ["champion"]) == expected
