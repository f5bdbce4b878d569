"""What cells show in a real Jupyter kernel."""

import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

SET_UP = """
import time
from dab_arena import evaluate, exam, payoffs, run_tournament
from dab_env._internal.progress import progress_bar

class Slow:
    def choose(self, game):
        time.sleep(0.2)
        return game.legal_moves()[0]

results = run_tournament({"<b>$mine$": "easy", "hard": "hard"}, size=2, games=4)
"""
RESULTS = {
    "results": "Win rate by seat",
    "results.standings": "Elo",
    "evaluate('easy', size=2, games=4)": "Elo",
    "payoffs(['easy', 'hard'], size=2, games=2)": "Share 2",
    "exam('easy', size=3, positions=5)": "Boxes lost",
}
SLOW = "evaluate(Slow(), size=1, games=4)"
CELLS = [
    SET_UP,
    *RESULTS,
    *(f"print({result})" for result in RESULTS),
    f"{SLOW};",
    f"with progress_bar('<Training>') as bar:\n    {SLOW}\n    bar.count(1, 2)",
]


def execute(notebook, folder):
    """Runs it with this interpreter."""
    client = NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}})
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = sys.executable
    client.execute(cleanup_kc=True)
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def shown(cell, kind):
    return [each.data[kind] for each in cell.outputs if kind in each.get("data", ())]


def printed(cell):
    return "".join(each.text for each in cell.outputs if each.get("name") == "stdout")


def bars(cell):
    return [html for html in shown(cell, "text/html") if "<progress" in html]


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    return dict(zip(CELLS, execute(notebook, tmp_path_factory.mktemp("kernel")), strict=True))


@pytest.mark.parametrize(("result", "heading"), RESULTS.items())
def test_a_result_prints_and_shows_as_a_table(result, heading, cells):
    text, html = printed(cells[f"print({result})"]), shown(cells[result], "text/html")[-1]
    assert heading in text and "\x1b" not in text
    assert heading in html and "<table>" in html and "<b>$mine$" not in html


def test_a_long_tournament_has_one_bar_which_ends_full(cells):
    (bar,) = bars(cells[f"{SLOW};"])
    assert 'value="1.000"' in bar and "Games: 4 of 4" in bar


def test_work_inside_other_work_has_no_bar_of_its_own(cells):
    (bar,) = bars(cells[CELLS[-1]])
    assert "&lt;Training&gt;: 1 of 2" in bar


@pytest.mark.slow
def test_the_example_shows_its_progress_pictures_and_verdict(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/own_network.ipynb", 4)
    notebook.cells = [cell for cell in notebook.cells if "%pip" not in cell.source]
    for cell in notebook.cells:
        cell.source = cell.source.replace("MINUTES, SEEDS = 0.5, 3", "MINUTES, SEEDS = 0.03, 2")
    _, _, training, policy, sweeping, curves, verdict = execute(notebook, tmp_path)
    assert bars(training) and bars(sweeping)
    assert "<table>" in shown(training, "text/html")[-1]
    assert "%" in shown(policy, "image/svg+xml")[0]
    assert shown(curves, "image/png") and shown(verdict, "image/png")
    assert "than baseline" in printed(verdict)
