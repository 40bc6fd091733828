from evolution.qd import criteria, illuminate, map_of
from tests.helpers.qd import SMALL_BATCH, make_search_with_results
from tests.helpers.qd_plugins import Bowl


def test_criteria_of_two_known_maps():
    first_map = map_of(make_search_with_results([4, 1], [(0, -1), (0, 1)]))
    second_map = map_of(make_search_with_results([2, 0], [(0, -1), (1, 1)]))
    first, second = criteria([first_map, second_map])
    assert first == (1, 2 / 3, 1, 2 / 3, 5)
    assert second == (0.5, 1.5 / 3, 1.5 / 2, 2 / 3, 2)


def test_criteria_distinguish_algorithms_when_scores_are_negative():
    settings = {"evaluations": 2_000, "sigma": 0.3, **SMALL_BATCH}
    maps = [illuminate(Bowl(), algorithm=algorithm, **settings).map for algorithm in ("map-elites", "ea")]
    map_elites_criteria, ea_criteria = criteria(maps)
    floor = min(elite_map.header.floor for elite_map in maps)
    assert ea_criteria.precision < 0.9
    assert map_elites_criteria.precision > 0.9
    assert map_elites_criteria.qd_score == (maps[0].elites.scores - floor).sum()
