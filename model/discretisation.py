"""Fits the price-level tables (Eq. 1-2)."""

import numpy as np
from scipy.stats import logistic

from bipnet.bundle.arrays import Floats
from bipnet.bundle.catalogue import NO_LABEL, Catalogue
from bipnet.bundle.price_levels import PriceLevels
from bipnet.model.settings import TrainingSettings

MIN_PRICES_PER_CATEGORY = 5


def fit_price_levels(catalogue: Catalogue, settings: TrainingSettings) -> PriceLevels:
    """Small, one-price and missing categories take the shop-wide table."""
    levels = settings.price_levels
    cut = _equal_probability_cuts if settings.uses("logistic-levels") else _equal_width_cuts
    priced = ~np.isnan(catalogue.prices) & settings.uses("price")
    prices, categories = catalogue.prices[priced], catalogue.categories.codes[priced]
    if len(np.unique(prices)) > 1:
        shop_wide = cut(prices, levels)
    else:
        shop_wide = np.full(levels - 1, prices[0] if len(prices) else np.inf)
    cuts = np.tile(shop_wide, (len(catalogue.categories.names), 1))

    order = categories.argsort(kind="stable")
    codes, starts = np.unique(categories[order], return_index=True)
    for code, own in zip(codes, np.split(prices[order], starts)[1:], strict=True):
        usable = len(own) >= MIN_PRICES_PER_CATEGORY and own.min() < own.max()
        if usable and code != NO_LABEL and settings.uses("category"):
            cuts[code] = cut(own, levels)
    return PriceLevels(np.insert(cuts, 0, 0.0 if len(prices) else np.inf, axis=1))


def _equal_width_cuts(prices: Floats, levels: int) -> Floats:
    return np.linspace(prices.min(), prices.max(), levels + 1)[1:-1]


def _equal_probability_cuts(prices: Floats, levels: int) -> Floats:
    """Solves Eq. 1 for the prices at which one level ends and the next begins."""
    # The solver is only dependable on values near unit scale.
    centre, spread = prices.mean(), prices.std()
    standard = (prices - centre) / spread
    location, scale = logistic.fit(standard)
    lowest, highest = logistic.cdf([standard.min(), standard.max()], location, scale)
    quantiles = np.linspace(lowest, highest, levels + 1)[1:-1]
    cuts: Floats = centre + spread * logistic.ppf(quantiles, location, scale)
    return cuts
