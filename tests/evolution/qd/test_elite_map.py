import numpy as np
import pandas as pd

from evolution.qd import Feature, illuminate, load_map
from pacman_env.utils.errors import InputError
from tests.helpers.qd import Plane, make_bowl
from tests.helpers.qd_plugins import DictGenomes


def test_table_makes_a_data_frame_with_unique_column_names():
    domain = make_bowl(features=(Feature("score", -2, 2, 3), Feature("cost $_$", -2, 2, 2)))
    frame = pd.DataFrame(illuminate(domain, evaluations=400, algorithm="random").map.table())
    assert list(frame) == ["cell", "score", "score_", "cost $_$", "samples", "born_at", "genome"]
    scores, features = domain.evaluate(np.stack(frame.genome), None)
    assert np.array_equal(frame.score, scores)
    assert np.array_equal(frame.score_, features[:, 0])
    assert list(frame.cell) == list(range(6))


def test_table_of_a_loaded_map_contains_object_genomes(tmp_path):
    expected_genome = illuminate(DictGenomes(), tmp_path, evaluations=50).map.elites.genomes[0]
    assert pd.DataFrame(load_map(tmp_path).table()).genome[0] == expected_genome


def test_corrupt_map_loads_completely_or_raises_input_error(tmp_path):
    expected_genomes = illuminate(Plane(), tmp_path, evaluations=400).map.elites.genomes
    content = (tmp_path / "map.zip").read_bytes()
    corrupt_file = tmp_path / "corrupt.zip"
    rng = np.random.default_rng(0)
    for offset in rng.integers(len(content), size=300):
        is_truncated = offset % 4 == 0
        tail = b"" if is_truncated else rng.bytes(1) + content[offset + 1 :]
        corrupt_file.write_bytes(content[:offset] + tail)
        try:
            assert np.array_equal(load_map(corrupt_file).elites.genomes, expected_genomes)
        except InputError as error:
            assert corrupt_file.name in str(error)
