"""The notebook and the TensorBoard example run, with the real libraries."""

import sys

import pytest

from tests.helpers.commands import ROOT, find_code_blocks, make_environment

pytestmark = pytest.mark.extra


def test_notebook_displays_figures_and_short_text(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs/tutorials/tour.ipynb", 4)
    client = nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}})
    client.create_kernel_manager().kernel_spec.argv[0] = sys.executable
    client.execute(env=make_environment())
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    html_outputs = [output["data"]["text/html"] for output in outputs if "data" in output]
    assert ["<img" in html for html in html_outputs] == [True, False, False, True, True, False]
    assert ["<video" in html for html in html_outputs] == [False, False, True, False, False, False]
    assert all(len(output.get("text") or output["data"]["text/plain"]) < 1_000 for output in outputs)
    assert "options == 0" in html_outputs[0]
    assert not list(tmp_path.iterdir())


def test_tensorboard_example_writes_each_generation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = find_code_blocks("docs/guides/extending.md", "py")
    exec(example, {})
    (events_file,) = tmp_path.glob("runs/board/events.*")
    assert events_file.read_bytes().count(b"best_score") == 3
