"""Seeded splits that do not leak copies of a training example into validation or test data."""

import numpy as np
import pandas as pd
from scipy.stats import entropy

from bench.errors import UserError

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 10_000
FEWEST_EXAMPLES = 20
MOSTLY_DISTINCT = 0.9


def _row_ids(x: np.ndarray) -> np.ndarray:
    """The same integer for equal rows, counted in order of appearance."""
    return pd.factorize(np.array([hash(row.tobytes()) for row in x]))[0]


def _repeats_by_chance(x: np.ndarray) -> bool:
    """Whether even independent positions would give equal rows: the birthday bound, entropy < 2 log N."""
    budget = 2 * np.log(len(x))
    for column in x.reshape(len(x), -1).T:
        budget -= entropy(np.unique(column, return_counts=True)[1])
        if budget < 0:
            return False
    return True


def _units_to_split(x: np.ndarray, repeats: str, source: str, must_be_sure: bool) -> np.ndarray:
    """An id for each row. Rows that share one go to the same split."""
    ids = _row_ids(x)
    distinct = ids.max() + 1
    if repeats == "auto" and distinct < len(x):
        if _repeats_by_chance(x):
            repeats = "keep"
        elif distinct < MOSTLY_DISTINCT * len(x):
            if must_be_sure:
                raise UserError(
                    f"{source} has only {distinct} distinct rows among {len(x)}. If the repeats are copies, set "
                    "dataset.repeats=group, so that none crosses a split. If they are independent draws, set "
                    "dataset.repeats=keep."
                )
            repeats = "keep"
    return np.arange(len(x)) if repeats == "keep" else ids


def split(x: np.ndarray, held_out: int, repeats: str, source: str) -> list[np.ndarray]:
    """The training rows, then `held_out` further splits (1 for validation, 2 for test as well)."""
    ids = _units_to_split(x, repeats, source, must_be_sure=held_out > 1)
    count = int(ids.max()) + 1
    if count < FEWEST_EXAMPLES:
        raise UserError(f"{source} has {count} distinct examples; splitting needs at least {FEWEST_EXAMPLES}.")
    size = min(MOST_HELD_OUT, round(HELD_OUT_SHARE * count))
    part = (np.random.RandomState(0).permutation(count) // size)[ids]
    return [x[part >= held_out], *(x[part == index] for index in range(held_out))]


def check_overlap(train: np.ndarray, test: np.ndarray, source: str) -> list[str]:
    """Refuse a test set that repeats training rows much more than those repeat each other. Returns notes."""
    ids = _row_ids(np.concatenate([train, test]))
    counts = np.bincount(ids[: len(train)], minlength=len(ids))
    shared = int((counts[ids[len(train) :]] > 0).sum())
    # Good–Turing: a fresh draw has been seen before about as often as a training row has a twin.
    expected = float((counts[ids[: len(train)]] > 1).mean()) * len(test)
    if shared > expected + 4 * np.sqrt(expected) + 0.01 * len(test):
        raise UserError(
            f"{shared} of the {len(test)} examples in {source} are also training examples, which would make the "
            "likelihood too good. Remove them, or set dataset.repeats=keep if they are independent draws."
        )
    return [f"{shared} test examples also occur in the training data"] if shared else []
