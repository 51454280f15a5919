"""With an exact denoiser, every sampler must recover the distribution."""

import pytest
import torch

from methods.noise import Noise
from oracle import CASES, FAMILIES, PROBLEMS, exact

COUNT = 3000
CALLS = {"ancestral": 400, "euler_maruyama": 400, "sde": 150, "chain": 200, "chain_state": 200, "heun": 120}
CALLS |= {"tau_leaping": 300, "tau_corrector": 500}


@pytest.mark.parametrize(
    ("family", "problem", "sampler"),
    [(*case, name) for case in CASES for name in FAMILIES[case[0]](PROBLEMS[case[1]].domain).samplers()],
)
def test_recovery(family, problem, sampler):
    problem, method, net = exact(family, problem)
    allowed, calls = CALLS.get(sampler, 50), []

    def counted(*arguments):
        calls.append(None)
        return net(*arguments)

    values = method.samplers()[sampler](counted, allowed, Noise.seeded(COUNT, 0)).values
    x = (
        (values * (problem.classes - 1)).round().clamp(0, problem.classes - 1).long()
        if problem.domain.ordered
        else values
    )
    floors = torch.tensor([problem.distance(problem.draw(COUNT, seed)[0]) for seed in range(30)])
    limit = floors.mean() + 4 * floors.std()
    assert problem.distance(x) < limit
    assert (
        problem.distance(torch.stack([x[:, i].roll(i) for i in range(x.shape[1])], 1)) > 2 * limit
    )  # the test's power
    assert allowed - (10 if sampler == "tau_corrector" else 1) <= len(calls) <= allowed
