"""Seeded simulations of the statistics that make a promise.

python benchmarks/simulations.py coverage
    python benchmarks/simulations.py gate
"""

import argparse
from collections.abc import Callable

import numpy as np

from localeval.stats.paired import paired_test
from localeval.stats.prediction_powered import pass_rate
from localeval.workflows.comparison.checks import Drop, drop_checks

TRIALS = 4000
ROWS = 5000


def coverage() -> None:
    """How often the prediction-powered 95% interval holds the true pass rate."""
    random = np.random.default_rng(0)
    print("| True rate | Judge passes of good, and of bad | Labels | Coverage | Width | Width from labels alone |")
    print("|---|---|---|---|---|---|")
    for rate, good, bad in ((0.7, 0.95, 0.4), (0.5, 0.8, 0.1), (0.9, 0.98, 0.5), (0.6, 0.97, 0.07)):
        for labels in (50, 100, 300):
            ends = []
            for _ in range(TRIALS):
                truth = (random.random(ROWS) < rate).astype(float)
                judged = (random.random(ROWS) < np.where(truth > 0, good, bad)).astype(float)
                ends.append(pass_rate(truth[:labels], judged[:labels], judged[labels:])[1])
            low, high = np.transpose(ends)
            covered, alone = ((low <= rate) & (rate <= high)).mean(), 3.92 * np.sqrt(rate * (1 - rate) / labels)
            print(f"| {rate} | {good}, {bad} | {labels} | {covered:.1%} | {(high - low).mean():.3f} | {alone:.3f} |")


def gate() -> None:
    """How often the gate fails a run against a baseline, when nothing changed and when one metric fell by 0.05."""
    random = np.random.default_rng(0)

    def shares(rows: int, drop: float) -> np.ndarray:
        return random.normal(-drop, 0.2, rows)

    def grades(rows: int, drop: float) -> np.ndarray:
        return random.choice([-1.0, 1.0, 0.0], rows, p=[0.05 + drop, 0.05, 0.9 - drop])

    def alarms(differences: Callable[[int, float], np.ndarray], rows: int, metrics: int, drop: float) -> str:
        failed = 0
        for _ in range(TRIALS):
            tests = [paired_test(differences(rows, drop * (number == 0))) for number in range(metrics)]
            checks = drop_checks([Drop("baseline", "", "", test) for test in tests], level=0.05, min_drop=0)
            failed += any(check.status == "fail" for check in checks)
        return f"{failed / TRIALS:.1%}"

    print("| Differences between equal systems | Rows | Metrics | False alarms | Power on a drop of 0.05 |")
    print("|---|---|---|---|---|")
    for title, differences in (("Shares, with a deviation of 0.2", shares), ("Grades, of which 10% flip", grades)):
        for rows, metrics in ((10, 1), (200, 1), (200, 4)):
            rates = (alarms(differences, rows, metrics, drop) for drop in (0, 0.05))
            print(f"| {title} | {rows} | {metrics} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    simulations = {"coverage": coverage, "gate": gate}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("which", choices=simulations)
    simulations[parser.parse_args().which]()
