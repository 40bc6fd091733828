import shutil

import pytest

from evolution.qd import Feature, illuminate
from evolution.qd.figures import write_report
from tests.helpers.qd import Plane


@pytest.mark.extra
def test_click_shows_the_elite_and_names_are_escaped(tmp_path):
    from playwright.sync_api import sync_playwright

    feature_name = "=</script><img src=x onerror=alert(1)> $\\x$"
    domain = Plane()
    domain.features = (Feature(feature_name, 0, 1, 4), Plane.features[1])
    result = illuminate(domain, evaluations=1_000)
    write_report(result, tmp_path)
    assert f"'{feature_name}" in (tmp_path / "elites.csv").read_text("utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "map.html").as_uri())
        page.click("#map", position={"x": 80 + 620 * 5 / 8, "y": 100})
        assert page.inner_text("#cell") == "Cell 5"
        assert feature_name in page.inner_text("#details")
        assert float(page.inner_text("#details dd")) == pytest.approx(result.map.elites.scores[5], rel=1e-4)
