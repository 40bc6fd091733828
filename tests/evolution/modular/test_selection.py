from evolution.modular.selection import Result, select_nsga2


def select_survivors(objectives, count):
    results = [Result(None, 10 * pills + 200 * ghosts, (pills, ghosts), []) for pills, ghosts in objectives]
    return select_nsga2(results, count, None)


def test_nsga2_prefers_fronts_then_crowding_distance():
    objectives = [(0, 10), (5, 5), (5.1, 4.9), (10, 0), (1, 1), (0, 0), (2, 8)]
    assert set(select_survivors(objectives, 2)) == {0, 3}
    assert set(select_survivors(objectives, 6)) == {0, 1, 2, 3, 4, 6}


def test_nsga2_always_keeps_the_best_score():
    assert select_survivors([(900, 40), (890, 100)], 1) == [1]
    assert select_survivors([(900, 40), (890, 100), (0, 101)], 1) == [1]
    assert 1 in select_survivors([(900, 40), (890, 100), (0, 101)], 2)
