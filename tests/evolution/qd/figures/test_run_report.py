import numpy as np
import pytest
from matplotlib.figure import Figure

from evolution.qd import DISCARD, Feature, illuminate, load_map
from evolution.qd.figures import write_report
from tests.helpers.qd import SMALL_BATCH, make_bowl, make_evaluate
from tests.helpers.qd_plugins import Bowl

SCORE_NAME = "<b>depth"


class SolidColors(Bowl):
    features = (Feature("score", -2, 2, 3), Feature("cost $_$", -2, 2, 2))
    score_name = SCORE_NAME

    def picture(self, genome, size):
        return np.broadcast_to((genome[:3] + 2) / 4, (size, size, 3))


@pytest.fixture(scope="module")
def result():
    return illuminate(SolidColors(), evaluations=400, algorithm="random")


def test_every_figure_shows_the_score_name(result):
    figures = result.figures()
    assert list(figures) == ["heatmap", "progress", "gallery"]
    for figure in figures.values():
        assert isinstance(figure, Figure)
        assert any(SCORE_NAME in axes.get_ylabel() + axes.get_title() for axes in figure.axes)
    assert SCORE_NAME in figures["progress"].axes[0].get_ylabel()


@pytest.mark.parametrize(
    ("format", "signature"),
    [
        ("png", b"PNG"),
        pytest.param("svg", b"<svg", marks=pytest.mark.slow),
        pytest.param("pdf", b"%PDF", marks=pytest.mark.slow),
    ],
)
def test_report_writes_each_format(format, signature, result, tmp_path):
    write_report(result, tmp_path, format)
    for name in ("heatmap", "progress", "gallery"):
        assert signature in (tmp_path / f"{name}.{format}").read_bytes()[:300]


def test_notebook_shows_a_short_summary_and_a_heat_map(result):
    for value in (result, result.map, result.map.elites, result.map.ancestry):
        assert len(repr(value)) < 200
    assert "6 elites (100.0% of the cells)" in repr(result)
    text, _, image = result._repr_html_().partition("<img")
    assert "6 elites" in text
    assert len(text) < 300
    assert "data:image/png" in image


def test_run_that_discards_every_genome_reports_an_empty_map(tmp_path):
    evaluate = make_evaluate(lambda genomes: (np.full(len(genomes), DISCARD), genomes[:, :2] * np.nan))
    result = illuminate(make_bowl(evaluate=evaluate), tmp_path, evaluations=40, **SMALL_BATCH)
    write_report(result, tmp_path)
    assert load_map(tmp_path).elites.size == 0
    assert result.log[-1]["out_of_range"] == 0


def test_drawing_an_elite_does_not_change_the_map(tmp_path):
    class OverwritingBowl(Bowl):
        features = (Feature("x", -2, 2, 2), Feature("y", -2, 2, 1))

        def sketch(self, genome):
            genome[:] = 0
            return []

        def picture(self, genome, size):
            genome[:] = 0
            return np.zeros((2, 2, 3))

    result = illuminate(OverwritingBowl(), evaluations=100, **SMALL_BATCH)
    write_report(result, tmp_path)
    assert np.array_equal(result.map.elites.genomes[:, :2], result.map.elites.features)
