"""The manual's examples and links work."""

import importlib
import re
import sys

import pytest

from agents import evaluate
from evolution import load_study
from tests.helpers.commands import ROOT, find_code_blocks, find_command_lines
from tools import settings_reference

MANUAL_PAGES = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/*/*.md"))
PAGES = ["README.md", "CHANGELOG.md", *MANUAL_PAGES]
MARKS = {
    "docs/guides/pettingzoo.md": pytest.mark.extra,
    "docs/guides/robots-and-images.md": pytest.mark.extra,
    "docs/guides/map-elites.md": pytest.mark.slow,
    "docs/guides/studies.md": pytest.mark.slow,
    "docs/guides/training.md": pytest.mark.slow,
}


def read_text(relative_path):
    return (ROOT / relative_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=MARKS.get(page, ())) for page in PAGES if find_code_blocks(page, "python")]
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"measure_distance": lambda gait: 0.5}
    exec("\n".join(find_code_blocks(page, "python")), namespace)
    for agent_name in namespace.keys() & {"hungry", "careful"}:
        assert evaluate(namespace[agent_name], games=3).pill_score > 10


def test_tutorial_agent_equals_example_file():
    assert find_code_blocks("docs/tutorials/first-hour.md", "python") == [read_text("docs/examples/mine.py")]


def test_guide_ghost_team_equals_example_file():
    assert find_code_blocks("docs/guides/ghosts.md", "python")[0] == read_text("docs/examples/pincer.py")
    report = evaluate("starter", ghosts=ROOT / "docs/examples/pincer.py", games=2, workers=1)
    assert report.per_game["deaths"].all()


@pytest.mark.extra  # some domains need their extras even to list their flags
def test_every_command_line_parses(monkeypatch):
    command_lines = [line for page in PAGES for line in find_command_lines(page)]
    parsed_arguments = []
    for line in command_lines:
        monkeypatch.setattr(sys, "argv", line)
        command = importlib.import_module(sys.argv[0])
        monkeypatch.setattr(command, "run", parsed_arguments.append)
        command.main()
    assert len(parsed_arguments) == len(command_lines) > 40


def test_study_files_load(tmp_path):
    condition_counts = []
    for text in find_code_blocks("docs/guides/studies.md", "toml"):
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        condition_counts.append(len(load_study(tmp_path / "study.toml").conditions))
    assert condition_counts == [4, 4, 6]


def test_settings_page_is_up_to_date():
    assert settings_reference.PAGE.read_text(encoding="utf-8") == settings_reference.render_page()


@pytest.mark.parametrize("page", PAGES)
def test_links_have_targets(page):
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', read_text(page)):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_readme_lists_every_page():
    assert [page for page in MANUAL_PAGES if f"({page})" not in read_text("README.md")] == []
