"""The price of an Asian call by quasi-Monte Carlo with Sobol points, in float32.

python examples/option_pricing.py [paths] [steps]
"""

import math
import sys

import trnarray
from trnarray.random import sobol
from trnarray.special import ndtri


def price(np, normals, spot=100.0, strike=100.0, rate=0.05, volatility=0.2, years=1.0):
    """Return the discounted mean payoff, given a row of normal increments for each path."""
    dt = years / normals.shape[1]
    returns = (rate - volatility**2 / 2) * dt + volatility * math.sqrt(dt) * normals
    average = spot * np.mean(np.exp(np.cumsum(returns, axis=1)), axis=1)
    return math.exp(-rate * years) * np.mean(np.maximum(average - strike, 0))


def estimates(np, paths=2**20, steps=32, repeats=8, sobol=sobol, ndtri=ndtri):
    """Yield one price for each independent scrambling of the points."""
    for seed in range(repeats):
        points = sobol(steps, paths, seed=seed, dtype=np.float32)
        yield price(np, ndtri(np.maximum(points, 2.0**-31)))


if __name__ == "__main__":
    prices = trnarray.stack(list(estimates(trnarray, *map(int, sys.argv[1:]))))
    print(f"{prices.mean():.5f} ± {prices.std(ddof=1) / math.sqrt(prices.size):.5f}")
