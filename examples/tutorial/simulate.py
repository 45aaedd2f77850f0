"""Prints spheres.csv: Stokes' law with 1.5% scatter, laid out as a German spreadsheet saves it."""

import numpy as np

rng = np.random.RandomState(0)
print("Falling spheres (simulated);;;;;\n;;;;;")
print("Ball;r (mm);rho (kg/m^3);eta (Pa s);v (mm/s);dv (mm/s)")
for viscosity in (0.6, 1.0, 1.4):
    for ball, excess_density in {"glass": 1250, "alumina": 2650, "steel": 6550}.items():
        for radius in (0.4, 0.6, 0.8, 1.0, 1.5):
            speed = 2 / 9 * excess_density * 9.81 * radius**2 / viscosity / 1000
            cells = [f"{x:.4g}".replace(".", ",") for x in (radius, excess_density, viscosity)]
            cells += [f"{x:.4g}".replace(".", ",") for x in (rng.normal(speed, 0.015 * speed), 0.015 * speed)]
            if (ball, viscosity, radius) == ("steel", 0.6, 1.5):
                cells[-2:] = "", ""  # too fast to time
            print(ball, *cells, sep=";")
