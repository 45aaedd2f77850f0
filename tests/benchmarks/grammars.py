"""Whether a grammar that can derive a law finds it as often as the free search does.

Each law is searched for under `use standard` alone, and under a grammar for its family, with the same rows,
seed and limit, on one thread. Recovery is judged as in `priors.py`. The code that derives laws was never
tuned on those in HELD_OUT.

Run: python tests/benchmarks/grammars.py
"""

import argparse
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor

from prior_problems import Problem
from priors import is_recovered, measurements, parse, print_row

import udsr_dsl

ARMS = ("free", "with the grammar")

RATIONAL = "R -> P / (1 + Q); P -> CONST | Q | CONST + Q; Q -> M | M + Q; M -> CONST * inputs | M * inputs"
HORNER = "R -> P / (1 + inputs * P); P -> CONST | CONST + inputs * P"
EXPONENTIALS = "S -> T | T + S; T -> CONST | CONST * exp(CONST * inputs)"
POWER_LAWS = "P -> CONST | P * inputs^CONST"
SUMS_OF_POWER_LAWS = f"S -> P | P + S; {POWER_LAWS}"
GENERAL = "E -> E + E | E - E | E * E | E / E | F | inputs | CONST; F -> exp(E) | log(E) | sqrt(E)"


def law(field, text, grammar, **ranges):
    """The wide ranges are half as far again, by ratio, at either end."""
    inputs = {name: (low / 1.5, low, high, 1.5 * high) for name, (low, high) in ranges.items()}
    return Problem(field, text, inputs, rows=0, noise=0.0, priors=f"grammar {{ {grammar} }}")


TUNED_ON = {
    "two binding sites": law(
        "biochemistry",
        "3.2*c/(0.15 + c) + 7.5*c/(6 + c)",
        "S -> Site | Site + S; Site -> CONST * c / (CONST + c)",
        c=(0.02, 40),
    ),
    "competitive inhibition": law(
        "biochemistry", "9*s/(1.4*(1 + i/0.6) + s)", RATIONAL, s=(0.1, 20), i=(0.05, 5)
    ),
    "type III response": law("ecology", "0.8*n**2/(1 + 0.12*n**2)", HORNER, n=(0.2, 20)),
    "two compartments": law("pharmacology", "14*exp(-1.7*t) + 3.5*exp(-0.21*t)", EXPONENTIALS, t=(0.05, 12)),
    "fish length": law("ecology", "62 - 55*exp(-0.27*t)", EXPONENTIALS, t=(0.3, 14)),
    "pipe heat transfer": law(
        "engineering", "0.023*re**0.8*pr**0.4", POWER_LAWS, re=(1e4, 2e5), pr=(0.7, 60)
    ),
    "strain life": law("engineering", "0.0045*n**-0.09 + 0.35*n**-0.56", SUMS_OF_POWER_LAWS, n=(10, 1e6)),
    "modified Arrhenius": law(
        "chemistry",
        "420*t**1.5*exp(-3100/t)",
        "K -> A * exp(-CONST / t); A -> CONST | CONST * t^CONST",
        t=(300, 1500),
    ),
    "vapour pressure": law(
        "chemistry",
        "exp(16.3 - 3800/(t - 46))",
        "P -> exp(S); S -> T | S + T; T -> CONST | CONST / (t + CONST) | CONST * log(t) | CONST * t",
        t=(280, 470),
    ),
    "dose response": law(
        "pharmacology",
        "4 + 88/(1 + (2.5/c)**1.8)",
        "R -> H | CONST + H; H -> CONST * X / (CONST + X); X -> c | c^CONST",
        c=(0.1, 50),
    ),
    "logistic growth": law(
        "ecology",
        "540/(1 + 35*exp(-0.6*t))",
        "N -> CONST * G; G -> exp(L) | 1 / (1 + exp(L)) | exp(-exp(L)); L -> CONST * (t - CONST)",
        t=(0.5, 14),
    ),
    "activity coefficient": law(
        "chemistry", "-0.51*z**2*sqrt(i)/(1 + 1.3*sqrt(i))", GENERAL, z=(1, 3), i=(0.002, 1)
    ),
    "interference": law("ecology", "1.6*n*p/(1 + 0.4*n + 0.9*p)", GENERAL, n=(0.2, 20), p=(0.2, 10)),
    "ringing": law(
        "engineering",
        "5 + 2.4*exp(-0.35*t)*sin(2.2*t + 0.7)",
        "S -> CONST | S + A * cos(CONST * t + CONST); A -> CONST | CONST * exp(CONST * t)",
        t=(0.3, 8),
    ),
}
HELD_OUT = {
    "multilayer adsorption": law("chemistry", "2.1*45*p/((1 - p)*(1 + 44*p))", HORNER, p=(0.02, 0.6)),
    "ping-pong kinetics": law(
        "biochemistry",
        "12*a*b/(0.7*b + 2.3*a + a*b)",
        "R -> CONST * M / D; D -> T | T + D; T -> CONST | M | CONST * M; M -> inputs | inputs * M",
        a=(0.1, 10),
        b=(0.2, 20),
    ),
    "surface reaction": law(
        "chemistry",
        "5.5*a*b/(1 + 0.8*a + 2.2*b)**2",
        "R -> CONST * M / D | CONST * M / D^2; M -> inputs | inputs * M;"
        "D -> 1 + K; K -> T | T + K; T -> CONST * inputs | CONST * sqrt(inputs)",
        a=(0.1, 8),
        b=(0.1, 5),
    ),
    "consecutive reactions": law("chemistry", "3.4*(exp(-0.3*t) - exp(-1.9*t))", EXPONENTIALS, t=(0.1, 9)),
    "creep compliance": law(
        "engineering",
        "0.4 + 1.1*(1 - exp(-t/2.5)) + 0.03*t",
        "J -> CONST | J + Element; Element -> CONST * t | CONST * (1 - exp(-t / CONST))",
        t=(0.2, 20),
    ),
    "tool life": law(
        "engineering", "5e7*v**-2.9*f**-1.15*d**-0.45", POWER_LAWS, v=(60, 300), f=(0.1, 0.6), d=(0.5, 4)
    ),
    "sphere drag": law("engineering", "24/re*(1 + 0.15*re**0.687)", SUMS_OF_POWER_LAWS, re=(0.3, 700)),
    "plate height": law("chemistry", "0.012 + 0.05/u + 0.004*u", SUMS_OF_POWER_LAWS, u=(0.4, 25)),
    "power-law creep": law(
        "engineering",
        "0.02*s**4.5*exp(-14000/t)",
        "R -> CONST | R * F; F -> inputs^CONST | exp(CONST * inputs) | exp(CONST / inputs)",
        s=(20, 150),
        t=(750, 1100),
    ),
    "stock and recruits": law(
        "ecology",
        "4.2*s*exp(-0.013*s)",
        "R -> CONST * s * D; D -> exp(-CONST * X) | 1 / (1 + CONST * X) | D * D; X -> s | s^CONST",
        s=(5, 250),
    ),
    "thermal optimum": law(
        "ecology",
        "1.8*exp(-((t - 24)/7)**2)",
        "G -> CONST * exp(P); P -> CONST * t | t * (CONST + P)",
        t=(10, 38),
    ),
    "shear thinning": law(
        "engineering",
        "85/(1 + (0.6*g)**2)**0.32",
        "V -> CONST * B^CONST | CONST + CONST * B^CONST;"
        "B -> 1 + X; X -> CONST * g | (CONST * g)^2 | (CONST * g)^CONST",
        g=(0.1, 200),
    ),
    "electrode loss": law("chemistry", "1.05 - 0.06*log(j) - 0.22*j", GENERAL, j=(0.01, 1.5)),
    "wind profile": law("engineering", "2.5*u*log(z/0.03)", GENERAL, u=(0.1, 1.2), z=(0.5, 60)),
}
LAWS = TUNED_ON | HELD_OUT


def attempt(name, arm, seed, rows, noise, limit):
    problem = LAWS[name]._replace(rows=rows, noise=noise)
    lines = ["data { target y }", "noise relative" * bool(noise), problem.priors * (arm != "free")]
    try:
        result = udsr_dsl.compile("\n".join(lines)).run(
            measurements(problem, seed), seed=seed, jobs=1, **limit
        )
    except udsr_dsl.SearchError as error:
        return False, str(error)
    return is_recovered(problem, parse(problem, result.best.text)), result.best.text


def report(pending, verbose):
    print_row("Law", "Field", *(f"Recovered {arm}" for arm in ARMS))
    print_row("---", "---", "---:", "---:")
    shares = {}
    for name, arms in pending.items():
        outcomes = [[run.result() for run in runs] for runs in arms]
        shares[name] = [statistics.mean(recovered for recovered, _ in arm) for arm in outcomes]
        print_row(name, LAWS[name].field, *(f"{share:.0%}" for share in shares[name]))
        for arm, runs in zip(ARMS, outcomes, strict=True) if verbose else ():
            for seed, (recovered, text) in enumerate(runs):
                print(
                    f"  {arm}, seed {seed}, {'recovered' if recovered else 'missed'}: {text}", file=sys.stderr
                )
    for title, laws in (("Tuned on", TUNED_ON), ("Held out", HELD_OUT), ("All", LAWS)):
        if rows := [shares[name] for name in laws if name in shares]:
            means = (f"{statistics.mean(column):.0%}" for column in zip(*rows, strict=True))
            print_row(f"**{title}**", f"{len(rows)} laws", *means)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--laws", nargs="+", choices=LAWS, default=list(LAWS), metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--noise", type=float, default=0.0, help="as a share of each value")
    limits = parser.add_mutually_exclusive_group()
    limits.add_argument("--time", type=float, default=10, help="seconds for each search")
    limits.add_argument("--evaluations", type=int, help="candidates for each search, instead of a time")
    parser.add_argument("--processes", type=int, default=1, help="searches at a time")
    parser.add_argument("--verbose", action="store_true", help="list every formula on standard error")
    options = parser.parse_args()
    limit = {"evaluations": options.evaluations} if options.evaluations else {"time": options.time}
    effort = f"{options.evaluations:,} evaluations" if options.evaluations else f"{options.time:g} s"
    print(
        f"{options.seeds} seeds, {options.rows} rows, {options.noise:.1%} noise, {effort} for each search\n"
    )
    setting = options.rows, options.noise, limit
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        pending = {
            name: [
                [pool.submit(attempt, name, arm, seed, *setting) for seed in range(options.seeds)]
                for arm in ARMS
            ]
            for name in options.laws
        }
        try:
            report(pending, options.verbose)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
