"""Distances against independent implementations, and the FID route with a stand-in network."""

import hashlib
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import torch
from cleanfid import fid as cleanfid
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_prc import prc_features_to_metric

from bench import check_fid, run
from bench.config import Cache
from bench.data import toys, user
from bench.data.dataset import subset
from bench.data.download import Asset
from bench.evaluation import distances, features, histograms
from bench.evaluation.chunks import Chunks, Workers, save_arrays
from bench.evaluation.example_sets import Features
from bench.evaluation.quality import Quality
from bench.evaluation.sampling import outside
from bench.interrupts import Stop
from bench.ranks import Ranks
from helpers import QUICK, found

RANDOM = np.random.RandomState(0)
A, B = RANDOM.randn(300, 20) @ RANDOM.randn(20, 20), RANDOM.randn(300, 20) * 3 + 0.5
CPU = torch.device("cpu")


def frechet(a, b):
    return distances.Frechet(distances.moments([a]))(distances.moments([b]))


def test_the_frechet_distance_agrees_with_clean_fid_and_torch_fidelity(monkeypatch):
    sqrtm = scipy.linalg.sqrtm
    monkeypatch.setattr(scipy.linalg, "sqrtm", lambda m, disp: (sqrtm(m), 0))  # scipy 1.18 dropped `disp`
    assert frechet(A, B) == pytest.approx(cleanfid.fid_from_feats(A, B), rel=1e-9)
    statistics = [fid_features_to_statistics(torch.tensor(x)) for x in (A, B)]
    assert frechet(A, B) == pytest.approx(*fid_statistics_to_metric(*statistics, False).values(), rel=1e-9)


def test_the_frechet_distance_of_degenerate_sets():
    assert frechet(A[:5], A[:5]) == pytest.approx(0, abs=1e-4)
    assert frechet(A[:5], A[:5] + 2) == pytest.approx(4 * 20, abs=1e-4)
    assert frechet(np.ones((9, 3)), np.zeros((9, 3))) == 3
    with pytest.raises(FloatingPointError, match="NaN"):
        frechet(A, B * np.nan)


@pytest.mark.parametrize("count", [15, 400])  # fewer and more examples than features
def test_the_error_of_a_frechet_distance_is_its_spread_over_fresh_draws(count):
    distance, random = distances.Frechet(distances.moments([A])), np.random.RandomState(1)
    draws = [(x, distances.moments([x])) for x in random.exponential(2, (300, count, 20))]
    errors = [distance.standard_error(moments, np.array_split(x, 3)) for x, moments in draws]
    assert np.mean(errors) == pytest.approx(np.std([distance(moments) for _, moments in draws]), rel=0.2)


@given(st.integers(2, 3000), st.integers(1, 40))
def test_streamed_moments_are_the_plain_ones(count, batches):
    x = np.random.RandomState(count).randn(count, 3) + 1e6
    streamed = distances.moments(np.array_split(x, batches))
    np.testing.assert_allclose(streamed.mean, x.mean(0), rtol=1e-12)
    np.testing.assert_allclose(streamed.covariance, np.cov(x.T), atol=1e-9)


def test_kid_precision_and_recall_agree_with_the_libraries():
    assert distances.kernel_distance(A, B)[0] == pytest.approx(cleanfid.kernel_distance(A, B, num_subsets=1))
    theirs = prc_features_to_metric(torch.tensor(A), torch.tensor(B), verbose=False, save_cpu_ram=False, cuda=False)
    ours = distances.covered(A, B).mean(), distances.covered(B, A).mean()
    assert sorted(ours) == pytest.approx(sorted([theirs["precision"], theirs["recall"]])) and 0 < max(ours) < 1


def test_histogram_distances():
    p, q = np.array([0.5, 0.5, 0]), np.array([0.1, 0.2, 0.7])
    assert histograms.jensen_shannon(p, q).value == pytest.approx(jensenshannon(p, q) ** 2)
    assert histograms.hellinger(p, q).value == pytest.approx(np.sqrt(1 - np.sqrt(p * q).sum()))


@given(st.integers(0, 1000), st.integers(1, 3))
def test_bins_and_w1_agree_with_the_libraries(seed, decimals):
    random, data = np.random.RandomState(seed), SimpleNamespace(discrete=False)
    a, b = (random.uniform(-0.1, 1.1, shape).round(decimals).astype(np.float32) for shape in ((50, 4), (30, 4)))
    assert histograms.unbinned_wasserstein(a, b)[0].value == pytest.approx(wasserstein_distance(a.ravel(), b.ravel()))
    expected = np.histogram(a.astype(np.float64), np.arange(101) / 100)[0] / a.size
    np.testing.assert_allclose(histograms.histogram(data, np.array_split(a, 3)), expected)
    counts = np.bincount(histograms.bins_of(data, a).ravel(), minlength=101)
    np.testing.assert_allclose(counts[:100] / a.size, expected)


def measure(data, metric, x):
    chunks = Chunks(Path("samples"), len(x), len(x))
    save_arrays(chunks.path(0), {"x": x, "calls": np.array(1)})
    quality = Quality(Features(data, Cache(folder=Path("cache")), Workers(Ranks(CPU), Stop())))
    return quality.measure(metric, {"features": "pixels"} if metric in ("precision", "recall") else {}, chunks)


def test_the_toy_metrics_reproduce_the_known_floor_and_the_bin_edge_trap():
    data = toys.mixture(None)
    shifted = (data.train[:100_000] - 1e-4).astype(np.float32)
    jsd = measure(data, "jsd", shifted)
    assert jsd.value == pytest.approx(0.279, abs=0.003)
    assert measure(data, "hellinger", shifted).value == pytest.approx(0.63, abs=0.01)
    assert jsd.baseline < 2e-4 and jsd.details["offset_bins"] < 2e-4
    assert measure(data, "w1", data.test + 0.03).value == pytest.approx(0.03)


@pytest.mark.parametrize("metric", ["w1", "jsd", "hellinger"])
@pytest.mark.parametrize("levels", [True, False])
def test_the_error_of_a_histogram_distance_is_its_spread_over_fresh_draws(metric, levels):
    random = np.random.RandomState(0)

    def draw(power):  # an example's values move together, so only whole examples are independent
        x = 0.8 * random.rand(1000, 1) ** power + 0.2 * random.rand(1000, 6)
        return (16 * x).astype(np.uint8) if levels else x.astype(np.float32)

    np.save("values.npy", np.vstack([draw(1) for _ in range(50)]))
    data = user.load(Cache(folder=Path("cache")), path="values.npy", domain="quantized" if levels else "interval")
    results = [measure(data, metric, draw(2)) for _ in range(100)]
    assert np.mean([r.stderr for r in results]) == pytest.approx(np.std([r.value for r in results]), rel=0.2)


@pytest.fixture
def images():
    np.save("images.npy", np.random.RandomState(0).randint(256, size=(100, 6, 6)).astype(np.uint8))
    return user.load(Cache(folder=Path("cache")), path="images.npy")


def test_copies_mode_collapse_and_mass_at_the_ends_are_seen(images):
    copied = measure(images, "copied", np.vstack([images.train[:10] ^ 1, images.test]))
    assert (copied.value, copied.baseline) == (0.5, 0)
    collapsed = images.train[[0] * 20]
    assert measure(images, "precision", images.reference).value == 1
    assert measure(images, "recall", collapsed).value <= 1 / 20
    assert measure(images, "extreme_mass", np.tile(np.uint8([0, 1, 254, 255]), (9, 9))).value == 0.5
    assert measure(images, "w1", np.zeros_like(images.test)).value == pytest.approx(images.test.mean() / 255)
    assert outside(images, np.array([[-0.003, -0.001, 0.5, 1.001, 1.003]])) == [0.4]


class Layers(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.adaptive_avg_pool2d(x, (2, 2)).flatten(1).repeat(1, 171)[:, :2048].contiguous()


class StandIn(torch.nn.Module):
    """The interface of NVIDIA's TorchScript Inception."""

    def __init__(self):
        super().__init__()
        self.layers = Layers()

    def forward(self, x: torch.Tensor, return_features: bool = False):
        assert return_features and x.shape[1] == 3
        return self.layers((x - 128) / 128)


@pytest.fixture
def stand_in(monkeypatch):
    path = Path("cache/inception") / features.TORCHSCRIPT.filename
    path.parent.mkdir(parents=True)
    with warnings.catch_warnings(action="ignore"):
        torch.jit.script(StandIn()).save(str(path))
    checksum = f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    monkeypatch.setattr(features, "TORCHSCRIPT", Asset(features.TORCHSCRIPT.url, "inception", checksum))


def pooled(x):
    """What the stand-in computes, without its repeats."""
    return (x.reshape(-1, 2, 3, 2, 3).mean((2, 4)).reshape(-1, 4) - 128) / 128


def test_fid_from_samples_to_record(images, stand_in, monkeypatch):
    command = [*QUICK, "dataset=file", "dataset.path=images.npy", "train.images=32", "eval.samples=10"]
    assert run.main([*command, "metrics=[fid,kid]"]) == 0
    (record,) = found(metric="fid")
    samples = np.load(next(Path("results/runs").glob("*/*/samples-*/10-*.npz")))["x"]
    assert samples.dtype == np.uint8 and record.details["reference_examples"] == 90
    assert record.value == pytest.approx(512 * frechet(pooled(images.reference), pooled(samples)), rel=1e-4)
    assert record.baseline == pytest.approx(512 * frechet(pooled(images.reference), pooled(images.test)), rel=1e-4)

    extracted, extractor = [], features.extractor
    monkeypatch.setattr(features, "extractor", lambda *a: lambda x: extracted.append(len(x)) or extractor(*a)(x))
    assert run.main([*command, "metrics=[kid]", "seed=1"]) == 0
    assert extracted == [10]  # the real images' features were cached


def test_the_clean_mode_resizes_with_clean_fids_resizer(stand_in):
    image = np.random.RandomState(0).randint(256, size=(1, 6, 6, 1)).astype(np.uint8)
    resized = cleanfid.build_resizer("clean")(image[0].repeat(3, -1))
    expected = Layers()((torch.tensor(resized).permute(2, 0, 1)[None] - 128) / 128)
    np.testing.assert_allclose(
        features.extractor("inception-clean", Cache(folder=Path("cache")), CPU)(image), expected, atol=1e-5
    )


def test_the_pytorch_mode_gives_clean_fids_own_features(monkeypatch):
    from cleanfid import inception_pytorch

    path = Path("cache/inception/checkpoints") / features.STATE_DICT.filename
    path.parent.mkdir(parents=True)
    with monkeypatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr(inception_pytorch, "load_state_dict_from_url", lambda *a, **k: {})
        patch.setattr(torch.nn.Module, "load_state_dict", lambda *a: None)
        model = inception_pytorch.fid_inception_v3()
    for weight in model.parameters():
        if weight.ndim == 4:
            torch.nn.init.kaiming_normal_(weight)
    torch.save(model.state_dict(), path)
    monkeypatch.setattr(features, "STATE_DICT", Asset(features.STATE_DICT.url, features.STATE_DICT.folder, None))
    image = np.random.RandomState(0).randint(256, size=(1, 8, 8, 3)).astype(np.uint8)
    ours = features.extractor("inception-legacy_pytorch", Cache(folder=Path.cwd() / "cache"), CPU)(image)
    with warnings.catch_warnings(action="ignore"):
        resized = torch.tensor(cleanfid.build_resizer("legacy_pytorch")(image[0])).permute(2, 0, 1)[None]
        theirs = cleanfid.get_batch_features(
            resized, cleanfid.build_feature_extractor("legacy_pytorch", CPU, False), CPU
        )
    assert ours.std() > 0
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * theirs.std())


def test_check_fid_tells_agreement_from_disagreement(images, stand_in):
    x = np.tile(pooled(images.reference), 512)
    for shift, status in ((0, 0), (0.01, 1)):
        np.savez("cache/inception/cifar10_legacy_tensorflow_train_32.npz", mu=x.mean(0) + shift, sigma=np.cov(x.T))
        assert check_fid.main(["dataset=file", "dataset.path=images.npy", "runtime.device=cpu"]) == status


def test_a_smaller_reference_is_a_protocol_of_its_own(images, monkeypatch):
    monkeypatch.setattr(features, "weights", lambda *_: None)
    monkeypatch.setattr(features, "extractor", lambda *_: pooled)
    command = [*QUICK, "dataset=file", "dataset.path=images.npy", "train.images=32", "eval.samples=10"]
    assert run.main([*command, "metrics=[fd_dinov2]", "eval.dinov2_reference=30,null,90,500"]) == 0
    records = {record.settings.get("dinov2_reference"): record for record in found(metric="fd_dinov2")}
    assert set(records) == {30, None}
    for count, record in records.items():
        real = pooled(subset(images.reference, count))
        assert record.baseline == pytest.approx(frechet(real, pooled(images.test)), rel=1e-4)
        assert record.details["reference_examples"] == len(real) and record.stderr > 0


def test_dinov2_features_are_the_class_token_of_a_normalised_image():
    from transformers import Dinov2Config, Dinov2Model

    model = Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)).eval()
    model.save_pretrained("cache/dinov2-small")
    grey = (torch.full((1, 3, 224, 224), 0.2) - torch.tensor([0.485, 0.456, 0.406])[:, None, None]) / torch.tensor(
        [0.229, 0.224, 0.225]
    )[:, None, None]
    extract = features.extractor("dinov2", Cache(folder=Path("cache"), download=False), CPU)
    expected = model(grey).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(extract(np.full((1, 8, 8, 1), 51, np.uint8)), expected, atol=1e-4)
