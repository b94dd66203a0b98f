"""Seeded simulations of the statistics that make a promise.

python benchmarks/simulations.py coverage
"""

import argparse

import numpy as np

from localeval.stats.prediction_powered import pass_rate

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


if __name__ == "__main__":
    simulations = {"coverage": coverage}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("which", choices=simulations)
    simulations[parser.parse_args().which]()
