from pathlib import Path

from harness import udsr

SAVED = Path(__file__).parents[1] / "runs" / "format-1"


def test_predict_says_which_lines_it_predicted_if_it_skipped_any(tmp_path):
    header, first, second, *_ = (SAVED / "data.csv").read_text().splitlines()
    (tmp_path / "whole.csv").write_text(f"{header}\n{first}\n{second}\n")
    (tmp_path / "broken.csv").write_text(f"# new runs\n{header}\n{first}\n,\n{second}\n")
    whole, broken = (
        udsr("predict", SAVED / "finished", tmp_path / name) for name in ("whole.csv", "broken.csv")
    )
    assert (len(whole.stdout.splitlines()), whole.stderr) == (3, "")
    assert broken.stdout == whole.stdout
    assert "comments: line 1." in broken.stderr and "predictions are for lines 3, 5." in broken.stderr
