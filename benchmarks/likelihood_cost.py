"""The time that each likelihood estimator needs for the same Monte Carlo error, on a finished run.

  python benchmarks/likelihood_cost.py logistic_normal [results]

Each estimator scores the same 64 validation examples four times. Its cost is the variance between those repeats
times the seconds of one, since the variance falls in proportion to the time spent.
"""

import sys
import time

import torch

from bench import api, assembly, devices
from bench.nets.network import CountedNetwork
from bench.training.validation import fit_proposal
from methods.likelihood import Solver, flow_terms
from methods.noise import Noise
from methods.variational import bound_terms

EXAMPLES, REPEATS = 64, 4


def main(name, results_dir="results"):
    devices.keep_freed_memory()
    model = api.load(name, results_dir, "cpu")
    method, net = model.method, CountedNetwork(model.network, model.data.shape[:-1])
    x, bound = assembly.as_batch(model.data.valid[:EXAMPLES], "cpu"), next(iter(method.bounds().values()))
    proposal = fit_proposal(bound.diffusion, net, x, 2048, EXAMPLES)
    estimators = {
        "ODE at 1e-5, one probe (published)": lambda noise: flow_terms(method, net, x, noise, Solver(1e-5)),
        "ODE at 1e-4": lambda noise: flow_terms(method, net, x, noise, Solver(1e-4)),
        "variational, 64 draws": lambda noise: bound_terms(bound, net, x, noise, proposal, 64),
    }
    print("| Estimator | Seconds | Noise for one example, nats | Time for equal noise |\n|---|---|---|---|")
    costs = []
    for label, estimate in estimators.items():
        started = time.perf_counter()
        values = torch.stack([sum(estimate(Noise.seeded(len(x), seed)).values()) for seed in range(REPEATS)])
        seconds, variance = (time.perf_counter() - started) / REPEATS, float(values.var(0).mean())
        costs.append(seconds * variance)
        print(f"| {label} | {seconds:.1f} | {variance**0.5:.2f} | {costs[-1] / costs[0]:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
