import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from methods.latin import GROUP, LatinNoise
from methods.noise import Noise, derive_seed
from methods.time_proposal import TimeProposal
from methods.variational import integrate


@pytest.mark.parametrize("shape", [1e-4, 0.014, 1.0, 1e4])
def test_log_gamma_has_the_right_moments_however_small_the_shape(shape):
    count, a = 100_000, torch.tensor(shape, dtype=torch.float64)
    draws = Noise.seeded(count, 0).log_gamma(a.expand(count))
    assert abs(draws.mean() - a.digamma()) < 4 * (a.polygamma(1) / count).sqrt()
    assert float(draws.var()) == pytest.approx(float(a.polygamma(1)), rel=0.04)


@given(st.lists(st.integers(1, 5), min_size=2, max_size=5), st.data())
def test_a_block_draws_the_same_alone_or_with_others(rows, data):
    cut, cpu, seeds = data.draw(st.integers(1, len(rows) - 1)), torch.device("cpu"), range(len(rows))

    def draws(noise):
        like = noise.empty(3).fill_(2.5)
        return torch.cat([noise.normal(like), noise.log_gamma(like), noise.poisson(like), noise.int16(5)], dim=1)

    parts = [draws(Noise(seeds[part], rows[part], cpu)) for part in (slice(cut), slice(cut, None))]
    torch.testing.assert_close(torch.cat(parts), draws(Noise(seeds, rows, cpu)))


def test_keys_that_differ_by_a_trailing_zero_give_different_seeds():
    assert len({derive_seed(1), derive_seed(1, 0), derive_seed(1, 0, 0)}) == 3


def test_categorical_draws_follow_the_weights():
    draws = Noise.seeded(40_000, 0).categorical(torch.tensor([0.0, 1.0, 0.0, 3.0, 0.0]).expand(40_000, 5))
    assert set(draws.tolist()) == {1, 3}
    assert float((draws == 3).double().mean()) == pytest.approx(0.75, abs=0.01)


def test_importance_sampled_times_keep_the_mean_and_cut_the_variance():
    def peak(net, x, u, noise):  # a normal density, so its integral is 1
        return torch.distributions.Normal(0.3, 0.03).log_prob(u).exp()

    x, proposal = torch.zeros(20_000), TimeProposal()
    plain, tally = integrate(peak, None, x, Noise.seeded(len(x), 0), proposal, 1)
    proposal.update(tally)
    weighted, _ = integrate(peak, None, x, Noise.seeded(len(x), 1), proposal, 1)
    assert float(weighted.mean()) == pytest.approx(1, abs=0.015)
    assert weighted.var() < plain.var() / 20


def test_each_draw_of_a_latin_group_is_plain_noise_and_together_they_cover_every_cell():
    group, like, cells = LatinNoise(Noise.seeded(20_000, 0)), torch.zeros(20_000, 2), []
    for index in range(GROUP):
        noise = group.member(index)
        first, second = noise.normal(like), noise.normal(like)
        assert kstest(first.flatten(), "norm").pvalue > 1e-3
        correlations = torch.cat([first, second], dim=1).T.corrcoef() - torch.eye(4)
        assert correlations.abs().max() < 4 / len(like) ** 0.5
        cells.append((noise.uniform(like.double()) * GROUP).floor())
    assert (torch.stack(cells, dim=-1).sort().values == torch.arange(GROUP)).all()


@pytest.mark.parametrize("draws", [1, 3, 8, 12])
def test_an_integral_is_unbiased_whether_or_not_its_draws_fill_their_groups(draws):
    def integrand(net, x, u, noise):  # the mean of e^(uε) is e^(u²/2)
        return (u * noise.normal(u) - u**2 / 2).exp() * (noise.uniform(u) < u)

    x = torch.zeros(40_000)
    estimates, _ = integrate(integrand, None, x, Noise.seeded(len(x), draws), TimeProposal(), draws, latin=True)
    assert abs(estimates.mean() - 0.5) < 4 * estimates.std() / len(x) ** 0.5
