"""Processor time and peak memory of reading long files, beside pandas.

Every figure comes from a new process. For Linux and macOS. Run: python tests/benchmarks/reading.py
"""

import resource
import tempfile
from pathlib import Path

import numpy as np
from startup import measure

DISTINCT_ROWS = 20_000
OURS = """
import sys
from udsr_dsl.data.complete import complete_rows
from udsr_dsl.data.table import read_table
table = read_table(sys.argv[1])
complete_rows(table, [header for header, numeric in table.columns.items() if numeric])
"""
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1], {}).dropna()"


def labelled(row, cells):
    return ",".join([f'"run {row % 7}"', cells[0] if row % 100 else "", *cells[1:5]])


FORMS = {
    "commas": (",", "", lambda row, cells: ",".join(cells)),
    "labels and gaps": (",", "", labelled),
    "decimal commas": (";", "sep=';', decimal=','", lambda row, cells: ";".join(cells).replace(".", ",")),
    "aligned": (" ", r"sep=r'\s+'", lambda row, cells: "".join(f"{cell:>25}" for cell in cells)),
}


def cost(*arguments):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    return measure(*arguments)._replace(seconds=spent() - before)


def main():
    numbers = np.random.default_rng(0).normal(size=(DISTINCT_ROWS, 6)).tolist()
    print("| Six columns | Rows | Seconds | MB | Time over pandas' |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        for form, rows in [("commas", 100_000), *((form, 1_000_000) for form in FORMS)]:
            separator, options, line = FORMS[form]
            text = "".join(line(row, list(map(repr, cells))) + "\n" for row, cells in enumerate(numbers))
            with path.open("w") as file:
                file.writelines([separator.join("abcdey") + "\n", *[text] * (rows // DISTINCT_ROWS)])
            ours, theirs = cost("-c", OURS, path), cost("-c", PANDAS.format(options), path)
            ratio = ours.seconds / theirs.seconds
            print(f"| {form} | {rows:,} | {ours.seconds:.1f} | {ours.megabytes:.0f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
