from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.config import Cache
from bench.data import raw, splits, user
from bench.errors import UserError

RANDOM = np.random.RandomState(0)
BYTES = RANDOM.randint(256, size=(40, 5, 6, 3)).astype(np.uint8)
UNIT = RANDOM.rand(40, 3)
PARTS = RANDOM.dirichlet([1, 1, 1], 40)


def load(values, test=None, **options):
    np.save("mine.npy", values)
    if test is not None:
        np.save("test.npy", test)
    return user.load(
        Cache(folder=Path("cache")), path="mine.npy", test_path=None if test is None else "test.npy", **options
    )


def changed(values, index, value):
    values = values.astype(float)
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("values", "domain", "classes", "shape"),
    [
        (BYTES, "quantized", 256, (5, 6, 3)),
        (BYTES[..., 0] > 99, "binary", 2, (5, 6, 1)),
        (UNIT, "interval", 0, (3, 1)),
        (UNIT[:, 0], "interval", 0, (1, 1)),
        (PARTS, "simplex", 3, (1, 1)),
        ((100 * PARTS).round(1), "simplex", 3, (1, 1)),
    ],
)
def test_unambiguous_domains_are_inferred(values, domain, classes, shape):
    data = load(values)
    assert (data.name, data.domain, data.classes, data.shape) == ("mine", domain, classes, shape)
    assert [len(split) for split in (data.train, data.valid, data.test)] == [32, 4, 4]


def test_the_same_images_saved_another_way_are_the_same_data():
    np.savez("Other.npz", images=BYTES, labels=np.arange(40))
    Path("Other.npz").rename("Other.NPZ")
    others = [
        user.load(Cache(folder=Path("cache")), path="Other.NPZ"),
        load(BYTES.transpose(0, 3, 1, 2)),
        load(np.asfortranarray(BYTES.astype(">i4"))),
        load((BYTES / 255).astype(np.float32), domain="quantized"),
    ]
    assert {data.fingerprint for data in others} == {load(BYTES).fingerprint} != {load(BYTES ^ 1).fingerprint}


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (BYTES[:, 0, :, 0] % 4, {}, "ambiguous. Set dataset.domain"),
        (BYTES / 255, {}, "multiples of 1/255"),
        (np.eye(4)[BYTES[:, 0, :, 0] % 4], {}, "one-hot"),
        (changed(UNIT, (7, 1), np.nan), {}, "mine.npy, row 7 .*not finite"),
        (changed(UNIT, (9, 2), 1.5), {}, r"row 9 .*1\.5.*outside \[0, 1\].*dataset.range"),
        (changed(PARTS, (3, 0), 2), {}, "row 3 .*does not sum to 1"),
        (changed(BYTES, (5, 0, 0, 0), -1), {"domain": "quantized"}, "row 5 .*outside 0 to 255"),
        (UNIT, {"domain": "binary"}, "not a whole number"),
        (UNIT, {"domain": "intervall"}, "Did you mean interval"),
        (UNIT, {"range": [1, 0]}, "low < high"),
        (UNIT[:5], {}, "at least 20"),
        (UNIT[:0], {}, "no examples"),
        (np.array([{"a": 1}] * 30), {}, "Cannot read mine.npy"),
        (np.tile(UNIT, (2, 1)), {}, "dataset.repeats=group"),
    ],
)
def test_bad_data_are_refused_with_the_cause(values, options, message):
    with pytest.raises(UserError, match=message):
        load(values, **options)


def test_continuous_data_with_an_atom_carry_a_note():
    assert not load(UNIT).notes
    assert "grow without limit" in load(changed(UNIT, (slice(10), 0), 0)).notes[0]


def test_a_file_past_the_limit_is_refused_from_its_header(monkeypatch):
    monkeypatch.setattr(raw, "MOST_VALUES", 100)
    monkeypatch.setattr(np.lib.format, "read_array", None)
    with pytest.raises(UserError, match="limits are"):
        load(BYTES)


@given(st.lists(st.integers(0, 299), max_size=30))
def test_copies_never_cross_a_split(copied):
    rows = np.random.RandomState(0).randint(4, size=(300, 60))
    parts = splits.split(np.vstack([rows, rows[copied]]), 2, "auto", "dna")
    assert sum(map(len, parts)) == 300 + len(copied)
    assert sum(len(set(map(bytes, part))) for part in parts) == 300


def test_rows_that_repeat_by_chance_are_split_as_draws():
    data = load(RANDOM.rand(500, 3) < 0.5)
    assert len(data.test) == 50 and len(set(map(bytes, data.test))) == 8


def test_a_test_file_that_repeats_the_training_file_is_refused():
    with pytest.raises(UserError, match=r"10 of the 10 examples in test\.npy are also training examples"):
        load(BYTES, BYTES[:10])
    assert len(load(BYTES[10:], BYTES[:10]).test) == 10


@pytest.mark.parametrize("classes", [2, 17, 256])
def test_every_level_survives_the_rounding_of_samples(classes):
    data = load(np.arange(100 * classes).reshape(-1, 1) % classes, domain="quantized")
    levels, half = np.arange(classes), 0.499 / (classes - 1)
    for shift in (-half, 0, half):
        np.testing.assert_array_equal(data.quantize(data.unit(levels) + shift), levels)
    assert data.quantize(np.array([-3.0, 7.0])).tolist() == [0, classes - 1]
