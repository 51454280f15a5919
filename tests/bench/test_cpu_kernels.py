"""The CPU's own layers against torch's in float64."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from bench.nets.cpu.simd import LANES
from bench.nets.layers import conv, group_norm
from bench.nets.operations import activate, convolve, dropout
from bench.nets.unet import UNet
from methods.noise import Noise

SIDES, CHANNELS = st.integers(1, 13), st.sampled_from([LANES, 2 * LANES, 3 * LANES])


def random_weights(module):
    torch.manual_seed(0)
    for weight in module.parameters():
        weight.data.normal_(std=0.2)
    return module


def results(function, module, inputs, dtype):
    """The output, and the gradients of a random projection of it."""
    module, inputs = copy.deepcopy(module).to(dtype), [x.to(dtype, copy=True).requires_grad_() for x in inputs]
    output = function(module, *inputs)
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(dtype)
    trained = [weight for weight in module.parameters() if weight.requires_grad]
    return output, *torch.autograd.grad(output, [*inputs, *trained], probe)


def assert_agree(fast, plain, module, inputs, kernel, tolerance=1e-5):
    ours, truth = results(fast, module, inputs, torch.float32), results(plain, module, inputs, torch.float64)
    assert kernel in steps_before(ours[0])
    for got, expected in zip(ours, truth, strict=True):
        assert (got - expected).norm() <= tolerance * expected.norm()


def steps_before(tensor):
    seen, waiting = set(), [tensor.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return {type(node).__name__ for node in seen}


def check_convolution(images, height, width, inputs, outputs, trained=True):
    layer = random_weights(conv(inputs, outputs, (3, 3))).requires_grad_(trained)
    x, residual = torch.randn(images, inputs, height, width), torch.randn(images, outputs, height, width)
    assert_agree(
        lambda layer, x, shift, residual: convolve(layer, x, shift, residual, 0.7),
        lambda layer, x, shift, residual: 0.7 * (layer(x) + shift[:, :, None, None] + residual),
        layer,
        [x, torch.randn(images, outputs), residual],
        "ConvolutionBackward",
    )


@given(st.integers(1, 9), SIDES, SIDES, CHANNELS, CHANNELS, st.booleans())
def test_winograd_and_its_gradients_are_the_plain_convolution(images, height, width, inputs, outputs, trained):
    check_convolution(images, height, width, inputs, outputs, trained)


@pytest.mark.parametrize("shape", [(1, 5, 250), (1, 250, 5), (5, 28, 28), (300, 2, 2)])
def test_threads_may_share_the_work_unevenly(shape):
    torch.set_num_threads(3)
    try:
        check_convolution(*shape, LANES, 2 * LANES)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)


def test_an_input_of_the_wrong_width_is_refused():
    with pytest.raises(RuntimeError, match=f"to have {LANES} channels"):
        convolve(conv(LANES, LANES, (3, 3)), torch.zeros(1, 2 * LANES, 4, 4))


def check_activation(x, rate=0.0, tolerance=1e-5):
    def plain(norm, x):
        return dropout(F.silu(norm(x)).permute(0, 2, 3, 1), rate, Noise.seeded(len(x), 0)).permute(0, 3, 1, 2)

    norm = random_weights(group_norm(x.shape[1]))
    norm.weight.data[0] = 50  # far into both tails of the sigmoid
    assert_agree(
        lambda n, x: activate(n, x, rate, Noise.seeded(len(x), 0)), plain, norm, [x], "ActivationBackward", tolerance
    )


@given(st.integers(1, 4), SIDES, SIDES, st.sampled_from([LANES, 96, 160]), st.sampled_from([0.0, 0.1, 0.9]))
def test_the_fused_activation_and_its_gradients_are_the_plain_ones(images, height, width, channels, rate):
    torch.manual_seed(0)
    check_activation(torch.randn(images, channels, height, width) + torch.randn(channels, 1, 1), rate)


def test_a_large_mean_does_not_cancel_the_variance():
    torch.manual_seed(0)
    check_activation(1000 + torch.randn(2, LANES, 30, 30), tolerance=1e-4)  # the mean itself rounds by 3e-5


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_value_that_is_not_finite_spreads_to_its_own_example_alone(bad):
    x = torch.randn(2, LANES, 4, 4)
    x[0, 0, 0, 0] = bad
    for output in (activate(group_norm(LANES), x), convolve(conv(LANES, LANES, (3, 3)), x)):
        assert not output[0].isfinite().all() and output[1].isfinite().all()


@pytest.mark.parametrize(("grid", "variant"), [((7, 10), "ddpmpp"), ((8, 8), "ddpm"), ((9,), "ddpmpp")])
def test_the_whole_network_agrees(grid, variant):
    model = UNet(2, LANES, grid, width=LANES, multipliers=[1, 2], blocks=1, dropout=0.1, variant=variant)

    def call(model, x, time):
        return model(x, time, None, Noise.seeded(3, 0))

    assert_agree(
        call, call, random_weights(model), [torch.randn(3, *grid, 2), torch.rand(3)], "ActivationBackward", 1e-4
    )
