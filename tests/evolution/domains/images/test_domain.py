import colorsys

import numpy as np
import pytest
from PIL import Image

from evolution.domains.common.cppn import evaluate_cppn, make_coordinate_inputs
from evolution.domains.images import Images
from tests.helpers.commands import run_command, run_failing_command
from tests.helpers.cppns import make_mutated_cppns, save_small_classifier
from tests.helpers.studies import read_rows

STARFISH_CLASS = 327


def test_outputs_are_hue_lightness_and_saturation_at_any_size():
    domain = Images()
    for genome in make_mutated_cppns(count=8, mutation_count=10):
        outputs = np.abs(evaluate_cppn(genome, make_coordinate_inputs(9, 2), 3))
        expected = 255 * np.array([colorsys.hls_to_rgb(*pixel) for pixel in outputs.T.tolist()])
        image = domain.picture(genome, 9)
        assert image.reshape(-1, 3) == pytest.approx(expected, abs=0.6)
        assert domain.picture(genome, 161)[::20, ::20] == pytest.approx(image.astype(int), abs=1)


@pytest.mark.extra
def test_run_fills_every_class_and_an_exported_elite_keeps_its_score(tmp_path):
    run_directory = tmp_path / "run"
    flags = ("--evaluations", 24, "--batch", 8, "--initial", 8, "--algorithm", "ea", "--target", "Starfish")
    run_command("evolution.illuminate", "images", *flags, "--out", run_directory)
    rows = read_rows(run_directory / "elites.csv")
    assert len(rows) == 1_000
    assert rows[STARFISH_CLASS]["name"] == "starfish"
    assert (run_directory / "gallery.png").exists()

    run_command("evolution.elite", run_directory, tmp_path / "starfish.png", "--cell", "starfish", "--size", 224)
    with Image.open(tmp_path / "starfish.png") as image:
        (confidences,) = Images().classifier([np.asarray(image)])
    assert confidences[STARFISH_CLASS] == pytest.approx(float(rows[STARFISH_CLASS]["score"]), rel=1e-3)


@pytest.mark.extra
def test_directory_without_a_model_is_rejected(tmp_path):
    error = run_failing_command("evolution.illuminate", "images", "--model", tmp_path, cwd=tmp_path)
    assert "cannot load the classifier" in error


@pytest.mark.extra
def test_innovation_engine_tool_records_each_algorithm_and_runs_only_the_missing_seeds(tmp_path):
    model = save_small_classifier("vit", tmp_path / "model")
    flags = ("--model", model, "--generations", 1, "--classes", 2, "--batch", 40, "--workers", 1)
    run_command("tools.innovation_engine", tmp_path, *flags, "--seeds", 2)
    modification_times = {path: path.stat().st_mtime_ns for path in (tmp_path / "runs").iterdir()}
    assert len(modification_times) == 8

    run_command("tools.innovation_engine", tmp_path, *flags, "--seeds", 3)
    assert {path: path.stat().st_mtime_ns for path in modification_times} == modification_times
    curves = np.loadtxt(tmp_path / "curves.csv", delimiter=",", skiprows=1)
    assert curves.shape == (2, 10)
    assert (curves[1] >= curves[0]).all()
    assert (curves[1, 1:] > curves[0, 1:]).any()
    class_rows = read_rows(tmp_path / "classes.csv")
    assert len(class_rows) == 5
    assert sum(row["ea"] != "" for row in class_rows) == 2
