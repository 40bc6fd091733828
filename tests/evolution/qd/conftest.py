import pytest


@pytest.fixture
def skip_report(monkeypatch):
    """Make `evolution.illuminate` skip its figures, which take most of a short run's time."""
    monkeypatch.setattr("evolution.qd.figures.run_report.write_report", lambda *arguments: None)
