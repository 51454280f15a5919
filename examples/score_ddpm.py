"""Score a network that we did not train, google/ddpm-cifar10-32, with this suite's estimators.

  pip install ".[peers]"
  python examples/score_ddpm.py [--images test.npz] [--count 1000] [--draws 2] [--ode 4]

Without --images it takes CIFAR-10's test set. The diffusion term should be 1.53 ± 0.03 bits/dim.
"""

import argparse
import math

import numpy as np
import torch
from diffusers import DDPMScheduler, UNet2DModel

from bench import sweep
from bench.data.builtin import cifar10
from bench.data.dataset import subset
from bench.training.validation import fit_proposal
from methods.domain import Domain
from methods.gaussian_vp import GaussianVP
from methods.likelihood import Solver, flow_terms
from methods.noise import Noise
from methods.variational import bound_terms

NAME, DIMENSIONS, BATCH = "google/ddpm-cifar10-32", 32 * 32 * 3, 25
NATS_PER_BIT_PER_DIM = DIMENSIONS * math.log(2)


class DDPM(GaussianVP):
    """Gaussian VP over the range of noise that DDPM was trained on, with DDPM's own inputs."""

    def __init__(self, domain):
        super().__init__(domain, prediction="noise")
        alphas = (1 - DDPMScheduler.from_pretrained(NAME).betas.double()).cumprod(0)
        self.step_times = ((1 - alphas) / alphas).log().numpy()
        self.clean_time, self.noisy_time = self.step_times[[0, -1]].tolist()

    def observe(self, state, time):
        steps = np.interp(time.cpu(), self.step_times, np.arange(1000))
        return state, torch.from_numpy(steps).to(state.device)


def show(title, batches):
    terms = {name: torch.cat([batch[name] for batch in batches]) / NATS_PER_BIT_PER_DIM for name in batches[0]}
    print(title)
    for name, values in {**terms, "total": sum(terms.values())}.items():
        print(f"  {name:10} {values.mean():7.3f} ± {values.std() / len(values) ** 0.5:.3f} bits/dim", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", help="an .npz whose array `images` is (N, 32, 32, 3) uint8")
    parser.add_argument("--count", type=int, default=1000, help="images for the variational bound")
    parser.add_argument("--draws", type=int, default=2, help="times for each of them")
    parser.add_argument("--ode", type=int, default=4, help="images for the ODE")
    options = parser.parse_args()
    images = (
        np.load(options.images)["images"] if options.images else cifar10(sweep.cells([])[0].provisional.cache()).test
    )
    images = torch.from_numpy(subset(images, None)).flatten(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # The decoder's level frequencies and the time proposal come from images that are not scored.
    x, others = images[: options.count].long().to(device), images[options.count :]
    method = DDPM(Domain.fit("quantized", 256, others)).to(device)
    model = UNet2DModel.from_pretrained(NAME).requires_grad_(False).to(device)

    def net(z, step):
        noise = model(z.float().reshape(-1, 32, 32, 3).permute(0, 3, 1, 2), step.float()).sample
        return noise.permute(0, 2, 3, 1).reshape(z.shape).to(z.dtype)

    bound = method.bounds()["continuous"]
    proposal = fit_proposal(bound.diffusion, net, others[:4].long().to(device), 128, BATCH)
    noises = [Noise.seeded(len(rows), index, device=device) for index, rows in enumerate(x.split(BATCH))]
    terms = [
        bound_terms(bound, net, *pair, proposal, options.draws) for pair in zip(x.split(BATCH), noises, strict=True)
    ]
    show(f"nll_variational, {len(x)} images", terms)
    if options.ode:
        few, noise = x[: options.ode], Noise.seeded(options.ode, 0, device=device)
        show(f"nll_variational, {len(few)} images", [bound_terms(bound, net, few, noise, proposal, 32)])
        show(f"nll_ode, {len(few)} images", [flow_terms(method, net, few, noise, Solver(1e-4))])
        # The published protocol: a density of uniformly dequantised pixels, which also bounds their probability.
        smooth = (few + noise.uniform(few.double()) - 0.5) / 255
        terms = flow_terms(
            DDPM(Domain.fit("interval", 0, others[:99] / 255)).to(device), net, smooth, noise, Solver(1e-4)
        )
        terms["jacobian"] += DIMENSIONS * math.log(255)
        show(f"nll_ode, {len(few)} dequantised images", [terms])


if __name__ == "__main__":
    main()
