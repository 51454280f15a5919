import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench import sweep
from bench.assembly import _build
from bench.nets.layers import conv
from bench.nets.mlp import MLP
from bench.nets.network import CountedNetwork
from bench.nets.operations import convolve_upsampled, dropout, upsample
from bench.nets.unet import UNet
from methods.noise import Noise


def preset(name, channels, labels=0):
    with torch.device("meta"):
        return _build("net", sweep.cells([f"net={name}"])[0].provisional.net, channels, channels, (32, 32), labels)


def size(model):
    return sum(weight.numel() for weight in model.parameters())


def randomised(model):
    """The initial network outputs nearly zero, which would hide any fault."""
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data.normal_(std=0.2)
    return model


def test_parameter_counts():
    assert size(preset("ddpmpp", 3)) == 55_732_739
    assert size(preset("ddpmpp", 3, labels=9)) == 55_733_891
    assert size(preset("small", 1)) == pytest.approx(1.7e6, rel=0.01)
    assert size(preset("mnist35m", 2)) == pytest.approx(35_678_210, rel=0.002)
    assert size(preset("cifar140m", 3)) == pytest.approx(140e6, rel=0.02)


def test_methods_differ_only_in_the_first_and_last_layer():
    narrow, wide = (dict(preset("small", channels).named_parameters()) for channels in (1, 17))
    assert {name for name in narrow if narrow[name].shape != wide[name].shape} == {
        "first.weight",
        "last.weight",
        "last.bias",
    }


@given(st.lists(st.integers(1, 11), min_size=1, max_size=2).map(tuple), st.sampled_from(["ddpmpp", "ddpm", "mlp"]))
def test_any_grid_works_and_examples_stay_apart(grid, variant):
    if variant == "mlp":
        model = MLP(2, 3, grid, width=8, blocks=1)
    else:
        model = UNet(2, 3, grid, width=8, multipliers=[1, 2, 1], blocks=1, attention=[1], variant=variant)
    x, time = torch.randn(3, *grid, 2, requires_grad=True), torch.rand(3, requires_grad=True)
    output = randomised(model)(x, time)
    assert output.shape == (3, *grid, 3)
    output[0].flatten()[0].backward()
    assert x.grad[0].flatten()[-1] != 0 and time.grad[0] != 0
    assert not x.grad[1:].any() and not time.grad[1:].any()


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 1))
def test_the_fast_upsampling_convolution_is_the_plain_one(height, width, odd):
    layer, x, size = randomised(conv(3, 4, (3, 3))), torch.randn(2, 3, height, width), (2 * height, 2 * width - odd)
    torch.testing.assert_close(convolve_upsampled(layer, x, size), layer(upsample(x, size)))


def test_dropout_drops_its_rate_and_keeps_the_mean():
    kept = dropout(torch.ones(8, 50_001), 0.13, Noise.seeded(8, 0))
    assert float((kept == 0).float().mean()) == pytest.approx(0.13, abs=0.003)
    assert float(kept.mean()) == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_bfloat16_covers_the_body_only(device, monkeypatch):
    model = randomised(UNet(1, 1, (4, 4), width=8, multipliers=[1], blocks=1)).to(device)
    seen = []
    plain = torch.nn.functional.conv2d
    monkeypatch.setattr("torch.nn.functional.conv2d", lambda *a: seen.append((out := plain(*a)).dtype) or out)
    x, time = torch.randn(2, 16, 1, device=device).double(), torch.rand(2, device=device)
    half = CountedNetwork(model, (4, 4), bfloat16=True)(x, time)
    assert seen[0] == seen[-1] == torch.float32 and set(seen[1:-1]) == {torch.bfloat16}
    full = CountedNetwork(model, (4, 4))(x, time)
    assert half.dtype == torch.float64 and 0 < (half - full).norm() < 0.05 * full.norm()
