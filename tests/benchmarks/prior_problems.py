"""Small, noisy experiments, each with what its field knew before it knew the law.

All data are simulated. The priors give units, the noise model, limits, signs and those parts of the form that
follow from general principles. Each leaves a function, or the terms of a sum, to be found.
"""

from typing import NamedTuple


class Problem(NamedTuple):
    """`law` gives `y`. Each input maps to (wide low, low, high, wide high): the data lie in the inner range.

    `noise` is the standard deviation as a share of each value or, if not `relative`, of their RMS.
    """

    field: str
    law: str
    inputs: dict[str, tuple[float, float, float, float]]
    rows: int
    noise: float
    priors: str
    relative: bool = True


PROBLEMS = {
    "substrate inhibition": Problem(
        "biochemistry",
        "12*s/(0.8 + s + s**2/6)",
        {"s": (0.02, 0.1, 15, 60)},
        rows=25,
        noise=0.03,
        priors="""
        data { target y; input s in 0..inf }
        noise relative
        # Any steady-state mechanism gives a ratio of polynomials with positive coefficients.
        library { CONST(range = 0..inf) }
        grammar {
          Rate -> s * Poly / (1 + s * Poly)
          Poly -> CONST | CONST + s * Poly
        }
        """,
    ),
    "reaction orders": Problem(
        "chemistry",
        "3e7*exp(-6500/(T + 273.15))*a**2*sqrt(b)",
        {"T": (5, 20, 70, 110), "a": (0.03, 0.2, 2, 6), "b": (0.03, 0.2, 2, 6)},
        rows=40,
        noise=0.04,
        priors="""
        data { target y : mol/(L*s); input a, b : mol/L; input T : degC }
        noise relative
        # Arrhenius' factor is taken for granted; the dependence on the concentrations is open.
        const R = 8.314462618 : J/(mol*K)
        param k : ? in 0..inf
        param Ea = 80 : kJ/mol in 0..400
        model y = k * exp(-Ea / (R * T)) * ?f(a, b)
        """,
    ),
    "competitive adsorption": Problem(
        "surface science",
        "1.7*a/(1 + 0.6*a + 2.3*b)",
        {"a": (0.02, 0.2, 6, 30), "b": (0.02, 0.1, 3, 15)},
        rows=30,
        noise=0.03,
        priors="""
        data { target y; input a, b in 0..inf }
        noise relative
        require {
          y increasing in a
          y decreasing in b
          y / a -> finite as a -> 0
          y -> finite as a -> inf
        }
        """,
    ),
    "terminal speed": Problem(
        "mechanics",
        "2.06*sqrt(m*9.81/(rho*A))",
        {"m": (0.01, 0.1, 5, 50), "rho": (0.1, 0.6, 1.3, 5), "A": (0.002, 0.02, 0.5, 3)},
        rows=15,
        noise=0.05,
        priors="""
        data { target y : m/s; input m : kg; input rho : kg/m^3; input A : m^2 }
        noise relative
        const g = 9.81 : m/s^2
        """,
    ),
    "ripples": Problem(
        "fluid dynamics",
        "sqrt(9.81*k + sigma*k**3/rho)",
        {"k": (5, 60, 1200, 5000), "sigma": (0.01, 0.02, 0.08, 0.5), "rho": (400, 700, 1600, 13000)},
        rows=30,
        noise=0.02,
        priors="""
        data { target y : 1/s; input k : 1/m; input sigma : N/m; input rho : kg/m^3 }
        noise relative
        const g = 9.81 : m/s^2
        require { y increasing in k, sigma }
        """,
    ),
    "packed bed": Problem(
        "chemical engineering",
        "840*mu*v/d**2 + 16.4*rho*v**2/d",
        {
            "v": (0.0005, 0.005, 0.1, 0.5),
            "d": (0.0003, 0.001, 0.008, 0.03),
            "mu": (0.0002, 0.0005, 0.005, 0.05),
            "rho": (500, 700, 1300, 2000),
        },
        rows=40,
        noise=0.05,
        priors="""
        data { target y : Pa/m; input v : m/s; input d : m; input mu : Pa*s; input rho : kg/m^3 }
        noise relative
        # Dimensional analysis leaves a friction factor that depends on the Reynolds number.
        model y = rho * v^2 / d * ?friction(rho * v * d / mu)
        require { y > 0; y increasing in v }
        """,
    ),
    "heated sphere": Problem(
        "heat transfer",
        "2 + 0.6*sqrt(Re)*Pr**(1/3)",
        {"Re": (0.1, 2, 200, 2000), "Pr": (0.3, 0.7, 10, 100)},
        rows=30,
        noise=0.02,
        priors="""
        data { target y; input Re, Pr }
        noise relative
        # Conduction alone gives 2, and correlations are built from powers of the groups.
        model y = 2 + ?convection(Re, Pr)
        library { + * ^ sqrt cbrt CONST }
        require { y increasing in Re, Pr }
        """,
    ),
    "cold metal": Problem(
        "solid-state physics",
        "0.69*T + 0.048*T**3",
        {"T": (0.05, 1, 6, 20)},
        rows=15,
        noise=0.03,
        priors="""
        data { target y; input T }
        noise relative
        # Each kind of excitation adds a positive power of the temperature.
        basis powers = [sqrt(T), T, T^1.5, T^2, T^3, T^4, T^5]
        model y = LINEAR(powers, range = 0..inf)
        """,
    ),
    "cooling": Problem(
        "thermodynamics",
        "room + (start - room)*exp(-t/14)",
        {"t": (0.1, 1, 25, 120), "room": (1, 10, 30, 40), "start": (41, 50, 95, 200)},
        rows=25,
        noise=0.01,
        relative=False,
        priors="""
        data { target y; input t in 0..inf; input room, start }
        # Heat conduction is linear, so the excess temperature scales with its initial value.
        model y = room + (start - room) * ?left(t)
        require { ?left = 1 at t = 0; ?left decreasing in t; ?left -> 0 as t -> inf }
        """,
    ),
    "population growth": Problem(
        "ecology",
        "660/(1 + 70*exp(-0.55*t))",
        {"t": (0.05, 0.5, 12, 30)},
        rows=25,
        noise=0.04,
        priors="""
        data { target y; input t in 0..40 }
        noise relative
        library { + - * / exp 1 CONST }
        require { y > 0; y increasing in t; y -> finite as t -> inf }
        """,
    ),
    "production": Problem(
        "economics",
        "1.8*K**0.3*L**0.7",
        {"K": (5, 50, 900, 5000), "L": (2, 20, 200, 1500)},
        rows=25,
        noise=0.03,
        priors="""
        data { target y; input K, L }
        noise relative
        # Constant returns to scale, and diminishing returns to capital.
        model y = L * ?f(K / L)
        library += { ^ }
        require { y increasing in K, L; y concave in K }
        """,
    ),
    "real gas": Problem(
        "physical chemistry",
        "0.08314*T/(V - 0.0427) - 3.64/V**2",
        {"T": (305, 320, 500, 1000), "V": (0.06, 0.09, 1, 10)},
        rows=60,
        noise=0.01,
        priors="""
        data { target y; input T, V }
        noise relative
        # Isochores are straight lines, and a dilute gas is ideal.
        const R = 0.08314
        model y = R * T * ?repulsion(V) - ?attraction(V)
        library { + - * / square 1 CONST }
        constraints { length 1..9 }
        require { V * ?repulsion -> 1 as V -> inf; V * ?attraction -> 0 as V -> inf }
        """,
    ),
    "grain size": Problem(
        "metallurgy",
        "70 + 740/sqrt(d)",
        {"d": (0.5, 5, 150, 2000)},
        rows=15,
        noise=0.02,
        priors="""
        data { target y; input d in 0..inf }
        noise relative
        # Grain boundaries add to the strength of a single crystal.
        param crystal in 0..inf
        model y = crystal + ?boundaries(d)
        require { y decreasing in d; ?boundaries -> 0 as d -> inf }
        """,
    ),
    "oral dose": Problem(
        "pharmacology",
        "0.034*dose*(exp(-0.17*t) - exp(-1.3*t))",
        {"t": (0.02, 0.2, 12, 36), "dose": (10, 100, 500, 2000)},
        rows=30,
        noise=0.04,
        priors="""
        data { target y; input t in 0..inf; input dose }
        noise relative
        # Linear compartments: proportional to the dose, and a sum of decays.
        model y = dose * ?response(t)
        library { CONST }
        grammar {
          Sum -> Decay | Decay + Sum
          Decay -> CONST * exp(CONST * t) | CONST * t * exp(CONST * t)
        }
        require { y -> 0 as t -> inf }
        """,
    ),
}
