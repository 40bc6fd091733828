import numba
from numba.core import event

from evolution.modular import TrainSettings, clock, train


def test_minutes_exclude_compilation(monkeypatch):
    """On the fake clock, each generation takes 20 seconds and compiles for an hour."""
    now = [0.0]
    monkeypatch.setattr(clock, "perf_counter", lambda: now[0])
    monkeypatch.setattr(clock._TIMER, "_total_seconds", 0.0)

    class SlowCompiler(event.Listener):
        def on_start(self, _event):
            now[0] += 3_600

        def on_end(self, _event):
            pass

    def compile_and_select(results, count, rng):
        numba.njit(lambda: 0)()
        now[0] += 20
        return range(count)

    settings = TrainSettings(method="1M", population=2, games=1, minutes=1, selection=compile_and_select)
    with event.install_listener("numba:compile", SlowCompiler()):
        log = train(settings, workers=1).log
    assert [row["seconds"] for row in log] == [20, 20, 20]
    assert now[0] > 3 * 3_600
