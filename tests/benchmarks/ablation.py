"""What each component of the search is worth: left out of the whole, and alone.

    python tests/benchmarks/ablation.py runs.jsonl [SUITE.jsonl ...] [--minutes 45] [--part 1/2]

The problems are those of `nested_laws.py` and of any suites. A line of a suite has a `name`, a `formula`,
perhaps `rows`, and `inputs`, each with a `name` and a `low` and `high`, or else a CSV `file` of the target
and the inputs. A noisy table has 100 rows, with stated errors of 2%.

A run is the search alone, in a forked warm process on one core, and the limits are CPU seconds. It ends once
the formula with the shortest description is the law: fitted to clean rows, it agrees with it there and on a
wider range. So this measures finding, and not tidying or the final choice.

The variants search one table before the next is drawn, and any beginning of the order is a fair sample. A
variant that leaves out what the whole never came to takes over the whole's run. Runs are appended to the
file, and those that it has are not repeated.
"""

import argparse
import gc
import importlib
import json
import math
import multiprocessing
import re
import sys
import time
import zlib
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import torch
from harness import prepared
from nested_laws import SETS

from udsr_dsl.bench.problem import read_truth
from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import evaluate
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.components.powers import shapes
from udsr_dsl.formulas.fitting.refitter import Refitter, integer_exponents
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.numerics.likelihoods import Gaussian

MOST_ROWS, NOISY_ROWS, NOISE, CLEAN_ROWS = 1_000, 100, 0.02, 200
TOLERANCE, AGREEING, WIDENING = 1e-5, 0.95, 2
COLLAPSE = 100  # the factor by which clean rows may move a number; one that moves more marks a spurious term
TURN_TAKERS = ("powers", "dsr", "gp", "aif", "pretrained")
PUBLISHED = ("nguyen", "livermore", "jin")  # sets that the table takes together
WHOLE, NOTHING, NO_LINEAR = "all", "none", "library -= { LINEAR }"


def only(*kept):
    """The pre-trained policy is named again, since `standard` drops it with `dsr`."""
    others = "; ".join(name for name in TURN_TAKERS if name not in kept)
    return f"pipeline -= {{ {others} }}" + "; pipeline += { pretrained }" * ("pretrained" in kept)


# What each variant adds to the spec. With nothing, the search samples from the priors.
LEFT_OUT = {
    WHOLE: "",
    **{f"-{name}": only(*(other for other in TURN_TAKERS if other != name)) for name in TURN_TAKERS},
    "-shapes": "",
    "-LINEAR": NO_LINEAR,
}
ALONE = {
    NOTHING: f"{only()}; {NO_LINEAR}",
    **{name: f"{only(name)}; {NO_LINEAR}" for name in TURN_TAKERS},
    "powers": f"pipeline {{ powers(share = 1) }}; {NO_LINEAR}",
    "powers-shapes": f"pipeline {{ powers(share = 1) }}; {NO_LINEAR}",
    "aif": f"pipeline {{ aif }}; {NO_LINEAR}",
    "LINEAR": only(),
}
AFTER_THE_OPENING = ("-dsr", "-gp", "-aif", "-pretrained")  # until it is over, these repeat the whole


def forget_shapes():
    """Leave `powers` with sums of power laws, their powers, and brackets around them."""
    shapes.PIECES = shapes.PIECES[:1]
    shapes.FUNCTION_MULTIPLIERS = (shapes.MULTIPLIERS[-1]._replace(odds=(1, 1)),)
    shapes.REPEATS, shapes.CROSSOVERS, shapes.every_factor = 0, 0, lambda *_: ()


def nested_problems():
    for kind, laws in SETS.items():
        for number, (formula, low, high, rows) in enumerate(laws, start=1):
            names = sorted(set(re.findall(r"\b[xzw]\b", formula)))
            inputs = [{"name": name, "low": low, "high": high} for name in names]
            yield {
                "name": f"{kind}-{number}",
                "kind": kind,
                "formula": formula,
                "inputs": inputs,
                "rows": rows,
            }


def suite_problems(path, every):
    for line in path.read_text().splitlines()[::every]:
        problem = json.loads(line) | {"kind": path.stem}
        yield problem | ({"file": path.parent / problem["file"]} if "file" in problem else {})


def drawn(column, count, rng):
    forward, back = (np.log, np.exp) if column.get("log") else (np.asarray, np.asarray)
    values = back(rng.uniform(forward(column["low"]), forward(column["high"]), count))
    signs = {"both": rng.choice([-1, 1], count), "negative": -1}.get(column.get("sign"), 1)
    return signs * (np.floor(values) if column.get("integer") else values)


def wider(values, rng):
    """A column that keeps its sign does so in the wider range too."""
    if values.min() > 0 or values.max() < 0:
        return values * WIDENING ** rng.uniform(-1, 1, len(values))
    return values * WIDENING


class Table:
    """One draw of a problem. Its columns are shuffled and renamed."""

    def __init__(self, problem, noisy, seed):
        rng = np.random.default_rng([seed, zlib.crc32(problem["name"].encode())])
        names = [column["name"] for column in problem["inputs"]]
        truth = read_truth(problem["formula"], names)
        count = NOISY_ROWS if noisy else min(problem.get("rows", MOST_ROWS), MOST_ROWS)
        if "file" in problem:
            x = rng.permutation(np.loadtxt(problem["file"], delimiter=",", skiprows=1))[:, 1:].T
        else:
            x = np.array([drawn(column, 2 * (count + CLEAN_ROWS), rng) for column in problem["inputs"]])
        x = x[:, np.isfinite(evaluate(truth, dict(zip(names, x, strict=True))))]

        def dataset(columns):
            inputs = {f"x{i + 1}": columns[k].copy() for i, k in enumerate(order)}
            return Dataset(inputs, evaluate(truth, dict(zip(names, columns, strict=True))))

        order, clean = rng.permutation(len(names)), x[:, -CLEAN_ROWS:]
        rows, self.clean = dataset(x[:, :count]), dataset(clean)
        self.beyond = dataset(np.array([wider(column, rng) for column in clean]))
        self.columns, self.declared, self.noisy = rows.inputs | {"y": rows.target}, "target y", noisy
        if noisy:
            errors = NOISE * np.hypot(rows.target, 0.1 * np.median(abs(rows.target)))
            self.columns |= {"y": rng.normal(rows.target, errors), "error": errors}
            self.declared += "; sigma error"

    def is_the_law(self, formula):
        if self.noisy and formula.values:
            sizes = np.hypot(self.clean.target, 0.1 * np.median(abs(self.clean.target)))
            rows = Dataset(self.clean.inputs, self.clean.target, 1 / sizes)
            refitter = Refitter(rows, Gaussian(rows), {})
            before = np.array([*formula.values.values()])
            fit = refitter.refit(formula, fixed=integer_exponents(formula, refitter))
            if (COLLAPSE * abs(fit.numbers) < abs(before)).any():
                return False
            formula = fit.formula
        for rows in (self.clean, self.beyond):
            defined = np.isfinite(rows.target)
            close = abs(formula.predict(rows) - rows.target) <= TOLERANCE * abs(rows.target)
            if close[defined].mean() < AGREEING:
                return False
        return True


class Found(Exception):
    pass


def attempt(table, spec, variant, seconds, seed):
    if variant.endswith("-shapes"):
        forget_shapes()
    lines = (LEFT_OUT | ALONE).get(variant, variant)
    space, data = prepared(f"{spec}\n{lines}\ndata {{ {table.declared} }}", table.columns)
    search, judged = Search.of(space, data, np.random.default_rng(seed)), [None]
    search.load_kernels()

    def judge():
        if (best := search.archive.favourite) is not judged[0]:
            judged[0] = best
            if table.is_the_law(best.formula):
                raise Found

    start, found, opening, reason = time.perf_counter(), False, True, None
    try:
        with np.errstate(all="ignore"):
            while not reason:
                opening &= search.opening
                reason = search.advance(Budget(ends=start + seconds), judge)
                judge()
    except Found:
        found = True
    spent = {"seconds": round(time.perf_counter() - start, 3), "evaluations": search.evaluations}
    had_parts = search.evaluations > search.context.evaluations
    repeated_by = AFTER_THE_OPENING if opening else () if had_parts else ("-aif",)
    return {"found": found, "repeated_by": repeated_by, "limit": seconds, **spent}


def forked(*arguments):
    """Also the CPU seconds of the process. A run that fails is a miss."""

    def run():
        try:
            outcome = attempt(*arguments)
        except Exception as error:
            outcome = {"found": False, "limit": arguments[3], "error": repr(error)}
        sender.send(outcome | {"cpu": round(time.process_time(), 3)})

    receiver, sender = multiprocessing.Pipe(False)
    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    sender.close()
    outcome = receiver.recv()
    process.join()
    return outcome


def warm_up():
    """Load every kernel and library once, and let the clock count this process's CPU seconds."""
    time.perf_counter = time.process_time
    torch.set_num_threads(1)
    importlib.import_module("udsr_dsl.formulas.components.aif.backfitting")
    table = Table(next(p for p in nested_problems() if p["name"] == "jin-6"), True, 0)
    for lines in ("pipeline { pretrained; dsr; gp }", "pipeline { powers }"):
        space, data = prepared(f"{lines}\ndata {{ {table.declared} }}", table.columns)
        search = Search.of(space, data, np.random.default_rng(0))
        search.load_kernels()
        search.load_libraries()
        search.run(Budget(evaluations=3_000))
        table.is_the_law(search.archive.favourite.formula)
        search.close()
    gc.freeze()


def agenda(problems, seeds, noises):
    """Each table, and whether it is wanted for the variants that are alone.

    A first pass gives each problem every seed, exact and noisy in turn, and has those variants on one of its
    tables. The later passes complete the grid.
    """
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(problems)) for _ in seeds]
    for number, k in product(range(1 + len(noises)), range(len(seeds))):
        for i in orders[k]:
            noisy = noises[(i + k + max(0, number - 1)) % len(noises)] == "noisy"
            yield i, noisy, seeds[k], number > 0 or (i + k) % len(seeds) == 0


def read(path):
    """For each table, the run of each variant."""
    runs = defaultdict(dict)
    for run in map(json.loads, path.read_text().splitlines() if path.exists() else ()):
        runs[run["problem"], run["noisy"], run["seed"]][run["variant"]] = run
    return runs


def measure(options):
    problems = [*nested_problems(), *(p for s in options.suites for p in suite_problems(s, options.every))]
    problems = [problem for problem in problems if re.search(options.only, problem["name"])]
    part, parts = map(int, options.part.split("/"))
    done, left = read(options.file), 60 * options.minutes
    warm_up()
    for i, noisy, seed, with_alone in agenda(problems, options.seeds, options.noise):
        if left <= 0 or i % parts != part - 1:
            continue
        problem = problems[i]
        table, runs = Table(problem, noisy, seed), done[problem["name"], noisy, seed]
        labels = {"problem": problem["name"], "kind": problem["kind"], "noisy": noisy, "seed": seed}
        for variant in options.variants:
            if variant in runs or (variant in ALONE and not with_alone):
                continue
            if variant in runs.get(WHOLE, {}).get("repeated_by", ()):
                outcome = runs[WHOLE] | {"cpu": 0}
            else:
                seconds = options.alone if variant in ALONE else options.time
                outcome = forked(table, options.spec, variant, seconds, seed)
            runs[variant], left = outcome | labels | {"variant": variant}, left - outcome["cpu"]
            with options.file.open("a") as file:
                print(json.dumps(runs[variant]), file=file)


def paired(tables, variant, base):
    """Its rate, the tables won and lost against the base, and its time over the base's.

    The time is a geometric mean, in which a miss counts as twice the limit. A star marks a difference in it
    of two standard errors, the tables of one problem being taken together.
    """
    pairs = [(runs[variant], runs[base]) for runs in tables if variant in runs and base in runs]
    if not pairs:
        return ""
    rate = f"{100 * np.mean([one['found'] for one, _ in pairs]):.0f}%"
    if variant == base:
        return f"{rate} of {len(pairs)}"
    won, lost = (sum(pair[i]["found"] > pair[1 - i]["found"] for pair in pairs) for i in (0, 1))
    by_problem = defaultdict(list)
    for pair in pairs:
        limit = min(run["limit"] for run in pair)
        one, other = (max(run["seconds"], 0.01) if run["found"] else 2 * limit for run in pair)
        by_problem[pair[0]["problem"]].append(math.log(one / other))
    means = [np.mean(logs) for logs in by_problem.values()]
    clear = len(means) > 2 and abs(np.mean(means)) > 2 * np.std(means, ddof=1) / math.sqrt(len(means))
    return f"{rate} +{won} -{lost} x{math.exp(np.mean(means)):.2f}{'*' * bool(clear)}"


def report(path):
    done = list(read(path).values())
    runs = [run for one in done for run in one.values()]
    others = [name for name in dict.fromkeys(run["variant"] for run in runs) if name not in LEFT_OUT | ALONE]
    print(f"{len({run['problem'] for run in runs})} problems, {len(done)} tables, {len(runs)} runs")
    print("Found; tables won and lost against the first row; time to find over that row's")
    for noisy in sorted({run["noisy"] for run in runs}):
        kinds = defaultdict(list)
        for one in done:
            if (first := next(iter(one.values())))["noisy"] == noisy:
                kinds["every kind"].append(one)
                kinds["published" if first["kind"] in PUBLISHED else first["kind"]].append(one)
        for variants in ([*LEFT_OUT, *others], [*ALONE]):
            rows = {name: [paired(kinds[k], name, variants[0]) for k in sorted(kinds)] for name in variants}
            if any(rows[variants[0]]):
                print(f"\n{'noisy' if noisy else 'exact':14}", *(f"{kind:21}" for kind in sorted(kinds)))
            for name in (name for name in rows if any(rows[name])):
                print(f"{name:14}", *(f"{cell:21}" for cell in rows[name]))
    for run in (run for run in runs if "error" in run):
        print(f"{run['problem']}, {run['variant']}: {run['error']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path, help="of results")
    parser.add_argument("suites", type=Path, nargs="*")
    parser.add_argument("--every", type=int, default=4, help="take one in so many of a suite's problems")
    parser.add_argument("--only", default="", help="a pattern that a problem's name must match")
    parser.add_argument("--spec", default="use standard")
    parser.add_argument(
        "--variants",
        type=lambda text: text.split("|"),
        default=[*LEFT_OUT, *ALONE],
        help="names, or lines to add to the spec, between `|`",
    )
    parser.add_argument(
        "--time", type=float, default=2.5, help="seconds for the whole, and with one left out"
    )
    parser.add_argument("--alone", type=float, default=1.2, help="seconds for one alone")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--noise", nargs="+", choices=["exact", "noisy"], default=["exact", "noisy"])
    parser.add_argument("--minutes", type=float, default=45, help="of CPU; 0 only prints the table")
    parser.add_argument("--part", default="1/1", help="2/3: the second of every three problems")
    options = parser.parse_args()
    if options.minutes:
        measure(options)
    report(options.file)


if __name__ == "__main__":
    main()
