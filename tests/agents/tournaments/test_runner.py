"""Complete tournaments, their stored matches and reruns. Each entry starts a process, so most tests are `slow`."""

import json
import re
import tempfile

import pytest

from agents import evaluate, run_tournament
from pacman_env import InputError
from pacman_env.utils.provenance import get_provenance
from replays.playback import open_replay
from tests.helpers.commands import (
    run_command,
)
from tests.helpers.tournaments import EAT_PILLS, FAULTY_AGENT, GREEDY, index_by_name, read_csv, read_log, write_modules

IDLE = "obs_type = 'state'\ndef eat(view): return view.legal_moves[0]\n"
USES_HELPER = "from helpers import eat\nobs_type = 'state'\ndef act(view): return eat(view)\n"


@pytest.fixture(scope="module")
def greedy_scores(tmp_path_factory):
    directory = write_modules(tmp_path_factory.mktemp("greedy"), greedy=GREEDY)
    return evaluate(directory / "greedy.py", games=6, workers=1).per_game["score"].tolist()


def test_faulty_entry_loses_only_its_own_games_and_rerun_plays_only_changes(tmp_path, monkeypatch, greedy_scores):
    entries = write_modules(tmp_path / "class", helper=EAT_PILLS, faulty=FAULTY_AGENT)
    monkeypatch.setenv("GAMES", str(tmp_path / "count"))
    scratch_root = write_modules(tmp_path / "scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch_root))
    output_directory = tmp_path / "board"
    settings = {"games": 6, "hang_seconds": 0.5, "move_ms": 250}
    board = run_tournament(entries, output_directory, **settings)
    (faulty,) = board.agents
    games = read_csv(output_directory / "games.csv")
    assert [row["fault"] for row in games] == ["", "error", "exit", "error", "hang", ""]
    assert [row["late_moves"] for row in games] == ["1", *"00000"]
    assert {row["ticks"] for row in games[1:5]} == {"30"}
    assert faulty.scores[5] == greedy_scores[5] > faulty.scores[1] == 70
    log = read_log(output_directory, faulty)
    for expected in ("<b>hello</b>\nfrom C", "ZeroDivisionError", "not 'left'", "bytes are left out"):
        assert expected in log
    assert 'File "faulty.py", line 16, in act' in log
    assert len(log) < 10_000
    assert board.skipped == {"class/helper.py": "it has no act"}
    assert open_replay(output_directory / faulty.best_replay).replay.score == faulty.best_score == max(faulty.scores)
    assert open_replay(output_directory / faulty.worst_replay).replay.score == min(faulty.scores)
    assert sorted(path.name for path in entries.iterdir()) == ["faulty.py", "helper.py"]
    assert not list(scratch_root.iterdir())

    moved = entries.rename(tmp_path / "moved")
    rerun = run_tournament(moved, output_directory, **settings)
    assert board.played == [("faulty", "legacy")]
    assert rerun.played == []
    assert rerun.agents == board.agents
    with pytest.raises(InputError, match=r"contains a tournament with games=6; .* overwrite=True"):
        run_tournament("starter", output_directory, games=7)
    write_modules(moved, helper="")
    (broken,) = run_tournament(moved, output_directory, **settings).agents
    assert (broken.faults, broken.mean_score, broken.best_replay) == ({"not loaded": 1}, 0, "")
    assert "ImportError" in broken.first_fault
    assert not list(output_directory.rglob("*.replay"))


def test_team_directories_name_their_entries_and_results_have_no_absolute_paths(tmp_path, greedy_scores):
    submissions = tmp_path / "gräder" / "submissions"
    write_modules(submissions / "Łukasz", player=USES_HELPER, helpers=EAT_PILLS)
    missing_data = (
        "import pathlib\ndef act(_):\n    print(__file__)\n    pathlib.Path(__file__).with_name('w.npy').open()"
    )
    write_modules(submissions / "李雷", player=missing_data)
    (submissions / "notes.txt").touch()
    output_directory = write_modules(tmp_path / "board")
    (output_directory / ".DS_Store").touch()
    board = run_tournament(submissions, output_directory, games=2, move_ms=1_000)
    winner, loser = board.agents
    assert (winner.name, winner.scores) == ("Łukasz", greedy_scores[:2])
    assert loser.name == "李雷"
    assert loser.first_fault.endswith(": w.npy: No such file or directory")
    assert loser.log.startswith("agents/李雷-")
    assert '\nplayer.py\nTraceback of your code:\n  File "player.py", line 4' in read_log(output_directory, loser)
    assert (output_directory / "leaderboard.csv").read_bytes().startswith(b"\xef\xbb\xbf")  # Excel needs the BOM
    assert [row["name"] for row in read_csv(output_directory / "leaderboard.csv")] == ["Łukasz", "李雷"]
    for path in output_directory.rglob("*.*"):
        assert tmp_path.name.encode() not in path.read_bytes(), path
    for path in (output_directory / "tournament.json", *output_directory.glob("matches/*")):
        assert json.loads(path.read_bytes())["provenance"] == get_provenance()

    # Version 1 had no provenance, and replaced non-ASCII characters in file names.
    for path in (output_directory / "tournament.json", *output_directory.glob("matches/*")):
        document = json.loads(path.read_bytes()) | {"version": 1}
        del document["provenance"]
        path.unlink()
        path.with_name(re.sub(r"[^ -~]", "_", path.name)).write_text(json.dumps(document), encoding="utf-8")
    rerun = run_tournament(submissions, output_directory, games=2, move_ms=1_000)
    assert rerun.played == []
    assert rerun.agents == board.agents
    assert len(list(output_directory.glob("matches/*"))) == 2


@pytest.mark.slow
def test_rerun_plays_an_entry_whose_missing_helper_or_weights_were_added(tmp_path, greedy_scores):
    lazy = "obs_type = 'state'\ndef act(view):\n    from helpers import eat\n    return eat(view)"
    trained = """import pathlib
has_weights = (pathlib.Path(__file__).parent / "weights.txt").exists()
def act(view): return eat(view) if has_weights else 0"""
    entries = write_modules(tmp_path / "class", lazy=lazy, trained=EAT_PILLS + trained, complete=GREEDY)
    before = index_by_name(run_tournament(entries, tmp_path / "board", games=1).agents)
    assert max(before["lazy"].mean_score, before["trained"].mean_score) < greedy_scores[0]
    write_modules(entries, helpers=EAT_PILLS)
    (entries / "weights.txt").touch()
    board = run_tournament(entries, tmp_path / "board", games=1)
    assert board.played == [("lazy", "legacy"), ("trained", "legacy")]
    assert [standing.scores for standing in board.agents] == 3 * [greedy_scores[:1]]


@pytest.mark.slow
def test_neither_the_working_directory_nor_a_package_shadows_a_helper(tmp_path, greedy_scores):
    write_modules(tmp_path, helpers=IDLE)
    write_modules(tmp_path / "class/alice", player=USES_HELPER, helpers=EAT_PILLS)
    write_modules(tmp_path / "class/bob", player=USES_HELPER.replace("helpers", "agents"), agents=EAT_PILLS)
    alice, bob = json.loads(run_command("agents.tournament", "class", "--games", 1, "--json", cwd=tmp_path))["agents"]
    assert (alice["name"], alice["scores"]) == ("alice", greedy_scores[:1])
    assert (bob["name"], bob["scores"]) == ("bob", greedy_scores[:1])


@pytest.mark.slow
def test_ghost_entries_are_ranked_and_match_evaluate_with_any_worker_count(tmp_path):
    chase = "def act(view):\n    return [view.toward(ghost.node, view.node) for ghost in view.ghosts]\n"
    faulty = """class Team:
    def act(self, view):
        print("diagnostic")
        while view.time > 100: pass
        return [0] * 4"""
    teams = write_modules(tmp_path / "teams", chase=chase, faulty=faulty, broken="import nothing\ndef act(_): 0")
    source = "import random\ndef act(view): return eat(view) if random.random() < 0.9 else random.randrange(4)"
    entries = write_modules(tmp_path / "class", stochastic=EAT_PILLS + source)
    settings = {"games": 2, "hang_seconds": 0.3, "mazes": "random:0-99"}
    board = run_tournament(entries, tmp_path / "1", ghosts=[teams, "champion-ghosts"], workers=2, **settings)
    (agent,) = board.agents
    ghosts = index_by_name(board.teams)
    for name, team in (("chase", teams / "chase.py"), ("champion-ghosts", "champion-ghosts")):
        report = evaluate(entries / "stochastic.py", games=2, workers=1, ghosts=team, mazes="random:0-99")
        assert agent.against[name] == ghosts[name].mean_score == report.mean_score
    serial = run_tournament(entries, tmp_path / "2", ghosts=teams / "chase.py", workers=1, **settings)
    assert serial.teams[0].scores == ghosts["chase"].scores
    assert not agent.faults
    assert ghosts["faulty"].faults == {"hang": 2}
    assert ghosts["faulty"].rank == 3
    assert ghosts["broken"].rank is None
    assert "diagnostic" in read_log(tmp_path / "1", ghosts["faulty"])
    assert open_replay(tmp_path / "1" / ghosts["chase"].best_replay).replay.ghost_player == "chase"
