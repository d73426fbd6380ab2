"""Prints the reference values in statistics.test.ts. Needs SciPy and statsmodels."""

import numpy as np
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint


def score(n, b, c, delta):
    """Tango's statistic, with the nuisance parameter found numerically and not by its closed form."""

    def loss(q):
        return -(stats.multinomial.logpmf([b, c, n - b - c], n, [q + delta, q, 1 - 2 * q - delta]))

    bounds = (max(0, -delta) + 1e-13, (1 - delta) / 2 - 1e-13)
    q = optimize.minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 1e-13}).x
    return (b - c - n * delta) / np.sqrt(n * (2 * q + delta * (1 - delta)))


def limit(n, b, c, z, end):
    observed = (b - c) / n
    if observed == end:
        return end
    return optimize.brentq(lambda d: score(n, b, c, d) - z, end * (1 - 1e-6), observed + end * 1e-6)


def power(n, only_arm, only_baseline, succeeds):
    chances = [only_arm, only_baseline, 1 - only_arm - only_baseline]
    cells = [(b, c, stats.multinomial.pmf([b, c, n - b - c], n, chances)) for b in range(50) for c in range(40)]
    return sum(chance for b, c, chance in cells if chance > 1e-8 and succeeds(b, c))


def exact(b, c):
    return mcnemar([[0, b], [c, 0]], exact=True).pvalue


z = stats.norm.ppf(0.975)
for k, n in [(353, 500), (82, 100), (85, 100), (0, 20), (20, 20), (0, 1), (1, 1)]:
    print("wilson", k, n, *proportion_confint(k, n, method="wilson"))
for n, b, c in [
    (500, 53, 25),
    (100, 4, 7),
    (20, 0, 0),
    (20, 20, 0),
    (20, 0, 5),
    (1, 1, 0),
    (1, 0, 0),
    (5000, 420, 350),
]:
    interval = limit(n, b, c, z, -1), limit(n, b, c, -z, 1)
    print("paired", n, b, c, exact(b, c), *interval, stats.norm.sf(score(n, b, c, -0.1)))
print("holm", multipletests([0.04, 0.01, 0.03, 0.01, 0.6], method="holm")[1])
differences = np.array([1, -1, 2, 0, 0, 3, -2, 1, 0, 1, 3, -3, 2, 0, 1, 2, -1, 0, 3, 1]) / 3
print("t", stats.ttest_1samp(differences, 0).confidence_interval())
print("t test", stats.ttest_1samp(differences, -0.1, alternative="greater").pvalue)
arm = 0.1 + np.arange(200) % 7 / 10
baseline = 0.2 + np.arange(200) % 11 / 10
ratio = stats.bootstrap((arm, baseline), lambda a, b: a.sum() / b.sum(), paired=True, method="percentile", rng=1)
print("bootstrap", ratio.confidence_interval)
for margin in (0.03, 0.1):
    print("power", margin, power(100, 0.075, 0.075, lambda b, c, margin=margin: score(100, b, c, -margin) > z))
shortfall = lambda d: power(100, (0.15 + d) / 2, (0.15 - d) / 2, lambda b, c: b > c and exact(b, c) < 0.05) - 0.8  # noqa: E731
print("detectable", optimize.brentq(shortfall, 0.05, 0.149, xtol=1e-5))
