"""The constants of the rough scorer. The service works them out again after many live changes."""

import numpy as np

from bipnet.bundle.arrays import Arrays, Floats

# On AVX2 without VNNI, products of full 8-bit weights saturate silently.
ITEM_RANGE = 63
# Each rounding has variance 1/12 and two scores are compared; allow three standard deviations.
SPREAD = 3 * (2 / 12) ** 0.5


def quantise(embeddings: Floats, level_count: int) -> Arrays:
    # Adding the same amount to every item's score changes no ranking, so both sides can be centred.
    low, high = embeddings.min(axis=0), embeddings.max(axis=0)
    centres, reaches = (low + high) / 2, (high - low) / 2
    table = np.rint((embeddings - centres) * (ITEM_RANGE / np.where(reaches > 0, reaches, 1)))
    mixing = np.eye(len(reaches))
    first_level_column = len(reaches) - level_count
    levels = first_level_column + np.flatnonzero(high[first_level_column:])
    mixing[np.ix_(levels, levels)] -= 1 / max(len(levels), 1)
    return {
        "mixing": (mixing * reaches).astype(np.float32),
        "table": table.T.astype(np.int8, order="C"),
        "noise_per_length": np.array(SPREAD * 127, dtype=np.float32),
        "query_noise": np.array(1 + SPREAD * np.sqrt(table.var(axis=0).sum()), dtype=np.float32),
    }
