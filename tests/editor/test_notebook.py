"""The example notebook, and an interrupted `%%sr` cell, in a real kernel."""

import asyncio
from pathlib import Path

import nbformat
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[2] / "examples"
MORE = [
    "%%sr planets --evaluations 999999999 --jobs 1\ndata { target period }\npipeline -= { settle }",
    "print(sr_result.stopped, len(sr_result.predict(planets)) == len(planets))",
    "%%sr planets\ndata { target period }\nnoise relativ",
    "%%sr plants\ndata { target period }",
]


class Impatient(NotebookClient):
    """Interrupts the search that has no end, once its progress names a formula."""

    interrupted = False

    def process_message(self, message, cell, index):
        progress = message["content"].get("data", {}).get("text/plain", "")
        if (
            cell.source == MORE[0]
            and "distance" in progress
            and "evaluations" in progress
            and not self.interrupted
        ):
            self.interrupted = asyncio.ensure_future(self.km.interrupt_kernel())
        return super().process_message(message, cell, index)


def shown(cell, kind):
    return [output.data[kind] for output in cell.outputs if kind in output.get("data", ())]


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def test_the_example_runs_and_an_interrupt_keeps_the_result(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "kepler.ipynb", as_version=4)
    notebook.cells += map(nbformat.v4.new_code_cell, MORE)
    Impatient(notebook, timeout=600, allow_errors=True, resources={"metadata": {"path": EXAMPLES}}).execute()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [output for cell in cells for output in cell.outputs if output.output_type == "error"] == []
    _, search, prediction, endless, kept, faulty, misnamed = cells

    assert any(text.startswith("period = distance**") for text in shown(search, "text/plain"))
    assert "distance" in shown(search, "text/latex")[0]
    assert shown(search, "image/svg+xml")
    assert "[4.6" in shown(prediction, "text/plain")[0]

    assert "`sr_result` holds the best result so far" in printed(endless)
    assert shown(endless, "text/latex")
    assert printed(kept) == "interrupted True\n"

    assert ":3:7: error: unknown noise `relativ`" in printed(faulty)
    assert "no variable or file `plants`" in printed(misnamed)
