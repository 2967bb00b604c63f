"""Price a knock-out call by Monte Carlo. Arguments: the paths, and the dates."""

import json
import sys

import numpy as np
import pandas as pd

paths, dates = map(int, sys.argv[1:]) if sys.argv[1:] else (4_000_000, 50)
rate, volatility, strike, barrier, dt = 0.03, 0.25, 100.0, 85.0, 1 / dates

rng = np.random.default_rng(1)
price, alive = np.full(paths, 100.0), np.ones(paths, bool)
history = []
for _ in range(dates):
    normal = np.sqrt(-2 * np.log1p(-rng.random(paths))) * np.cos(2 * np.pi * rng.random(paths))
    price *= np.exp((rate - volatility**2 / 2) * dt + volatility * np.sqrt(dt) * normal)
    alive &= price > barrier
    history.append(alive.mean())

payoff = np.exp(-rate) * np.where(alive, np.maximum(price - strike, 0), 0)
print(json.dumps({"value": payoff.mean(), "alive": history[-1]}))
table = pd.DataFrame({"price": price, "payoff": payoff})
print(table[alive].describe().round(6))
