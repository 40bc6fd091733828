"""Reading and validating agent files."""

import json

import pytest

from agents import load_network
from pacman_env import InputError
from tests.helpers.commands import LURING_NETWORK


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"links": [[0, 99, 1.0]]}, "missing neuron"),
        ({"links": [[-1, 33, 1.0]]}, "missing neuron"),
        ({"links": [[0, 3, 1.0]]}, "ends at a sensor"),
        ({"links": [[0, 33, float("nan")]]}, "weight nan"),
        ({"links": [[0, 33]]}, r"links\[0\]"),
        ({"sensors": "split"}, "38 are its sensors"),
        ({"sensors": "radar"}, "unknown sensor or sensor set"),
        ({"modules": []}, "no module"),
        ({"modules": [{"policy": 33}, {"policy": 35}]}, "no preference neuron"),
        ({"arbitration": "threat-edible-mixed"}, "requires 3 modules"),
        ({"arbitration": "rules", "module_rules": ["speed > 3"]}, "unknown sensor 'speed'"),
        ({"arbitration": "rules", "module_rules": ["run away"]}, "cannot parse the module rule"),
        ({"neurons": 10**9}, "over the limit"),
        ({"version": 3}, "version 3"),
        ({"format": "other"}, "not a file of the format"),
    ],
)
def test_invalid_agent_file_is_rejected(changes, message, tmp_path):
    document = json.loads(LURING_NETWORK.read_bytes()) | changes
    (tmp_path / "agent.json").write_text(json.dumps(document), encoding="utf-8")
    with pytest.raises(InputError, match=f"agent.json: .*{message}"):
        load_network(tmp_path / "agent.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_agent_file_from_a_windows_editor_loads(encoding, tmp_path):
    document = json.loads(LURING_NETWORK.read_bytes()) | {"sensors": "Conflict"}
    (tmp_path / "agent.json").write_text(json.dumps(document, indent=2), encoding=encoding, newline="\r\n")
    assert load_network(tmp_path / "agent.json") == load_network(LURING_NETWORK)
