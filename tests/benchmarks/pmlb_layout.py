"""Write every n-th problem of a suite file into a folder in PMLB's layout, for `udsr bench --problems`.

Each line of the file is a JSON object with `name`, `formula` and `inputs`. An input has a `name`, and is
uniform from `low` to `high`, or with `log` in its logarithm. `rows` is the number to train on. In place of
ranges, `file` may name a CSV beside the suite, whose first column is the target.
Run: python tests/benchmarks/pmlb_layout.py SUITE FOLDER --every 5
"""

import argparse
import gzip
import io
import json
import zlib
from pathlib import Path

import numpy as np

from udsr_dsl.bench.problem import read_truth
from udsr_dsl.expression.tree import evaluate


def draw(column, count, rng):
    ends = column["low"], column["high"]
    return np.exp(rng.uniform(*np.log(ends), count)) if column.get("log") else rng.uniform(*ends, count)


def columns_of(problem, folder):
    names = [column["name"] for column in problem["inputs"]]
    if "file" in problem:
        target, *inputs = np.loadtxt(folder / problem["file"], delimiter=",", skiprows=1).T
        return dict(zip(names, inputs, strict=True)) | {"target": target}
    rng = np.random.default_rng(zlib.crc32(problem["name"].encode()))
    count = -(-problem.get("rows", 10_000) * 4 // 3)  # a quarter is held out
    inputs = {column["name"]: draw(column, count, rng) for column in problem["inputs"]}
    return inputs | {"target": evaluate(read_truth(problem["formula"], names), inputs)}


def write(name, formula, columns, folder):
    home, text = folder / name, io.BytesIO()
    home.mkdir(parents=True)
    np.savetxt(
        text, np.column_stack([*columns.values()]), "%.17g", "\t", header="\t".join(columns), comments=""
    )
    (home / f"{name}.tsv.gz").write_bytes(gzip.compress(text.getvalue(), 1, mtime=0))
    (home / "metadata.yaml").write_text(
        f"dataset: {name}\ndescription: |\n  f = {formula}\ntask: regression\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("folder", type=Path, help="a new or empty one")
    parser.add_argument("--every", type=int, default=1, help="take one problem in this many, from the first")
    options = parser.parse_args()
    if options.every < 1 or any(options.folder.glob("*")):
        parser.error("--every must be at least 1, and the folder must be new or empty")
    problems = [json.loads(line) for line in options.suite.read_text("utf-8").splitlines()][:: options.every]
    for problem in problems:
        write(problem["name"], problem["formula"], columns_of(problem, options.suite.parent), options.folder)
    print(f"Wrote {len(problems)} problems to {options.folder}")


if __name__ == "__main__":
    main()
