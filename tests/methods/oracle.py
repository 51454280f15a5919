"""Small distributions that can be enumerated, and their exact denoisers."""

import itertools

import torch

from methods.beta import BetaDiffusion
from methods.cir_simplex import CIRSimplex
from methods.d3pm import D3PM
from methods.dirichlet import DirichletDiffusion
from methods.domain import Domain
from methods.edm import EDM
from methods.gaussian_vp import GaussianVP
from methods.jump import Jump
from methods.logistic_normal import LogisticNormal
from methods.masked import MaskedDiffusion
from methods.reflected import ReflectedDiffusion
from methods.tau_ldr import TauLDR

FAMILIES = {
    "logistic_normal": LogisticNormal,
    "gaussian_vp": GaussianVP,
    "beta": BetaDiffusion,
    "dirichlet": DirichletDiffusion,
    "edm": EDM,
    "reflected": ReflectedDiffusion,
    "cir_simplex": CIRSimplex,
    "d3pm": D3PM,
    "masked": MaskedDiffusion,
    "tau_ldr": TauLDR,
    "jump": Jump,
}


class Problem:
    """A Markov chain over a few positions, with every outcome and its probability."""

    def __init__(self, kind, classes, positions, uniform=False):
        self.classes = classes
        self.outcomes = torch.tensor(list(itertools.product(range(classes), repeat=positions)))
        steps = self.outcomes.diff().double()
        distance = (steps != 0).double() * 2 if kind != "quantized" else steps.abs() / 2
        energy = distance.sum(-1) + self.outcomes[:, 0] / (classes - 1)
        self.probabilities = (energy * (0 if uniform else -1)).softmax(0)
        self.one_hot = torch.nn.functional.one_hot(self.outcomes, classes).double()
        self.entropy = float(-(self.probabilities * self.probabilities.log()).sum())
        self.domain = Domain.fit(kind, classes, self.draw(2000, seed=0)[0])

    def draw(self, count, seed=1):
        """Examples and their true negative log probabilities."""
        generator = torch.Generator().manual_seed(seed)
        rows = torch.multinomial(self.probabilities, count, replacement=True, generator=generator)
        return self.outcomes[rows], -self.probabilities[rows].log()

    def distance(self, x):
        """Total variation between the samples x and the truth."""
        index = (x * self.classes ** torch.arange(x.shape[1] - 1, -1, -1)).sum(-1)
        frequencies = torch.bincount(index, minlength=len(self.outcomes)) / len(x)
        return float((frequencies - self.probabilities).abs().sum() / 2)

    def exact_network(self, method):
        """The Bayes-optimal correction, log P(x_i = k | the other positions' states) − log marginal_ik.

        It needs the raw state, so the method's preconditioning of the network's input is switched off.
        """
        method.observe = lambda state, time: (state, time)
        table = self.probabilities.reshape([self.classes] * self.outcomes.shape[1])
        axes = "ijkl"[: table.ndim]

        def net(state, time):
            likelihood = method.class_log_likelihood(state, time).double().softmax(-1)
            beliefs = []
            for position, axis in enumerate(axes):
                others = [i for i in range(len(axes)) if i != position]
                rule = ",".join([axes, *("b" + axes[i] for i in others)]) + "->b" + axis
                beliefs.append(torch.einsum(rule, table, *(likelihood[:, i] for i in others)))
            correction = torch.stack(beliefs, 1).log() - method.log_marginals
            return correction.to(state.dtype if state.is_floating_point() else torch.float32)

        def edm_net(state, time):
            """The F for which EDM's c_skip·y + c_out·F is the posterior mean."""
            logits = net(state, time) + method.log_marginals + method.class_log_likelihood(state, time)
            sigma = (time / 2).exp()[:, None, None]
            y, spread = state * (1 + sigma**2).sqrt(), (sigma**2 + 0.25).sqrt()
            output = (method.coordinates.average(logits.softmax(-1)) - 0.25 / spread**2 * y) / (0.5 * sigma / spread)
            return output.to(state.dtype)

        return edm_net if isinstance(method, EDM) else net


PROBLEMS = {
    "binary": Problem("binary", 2, 4),
    "five_classes": Problem("categorical", 5, 2),
    "17_levels": Problem("quantized", 17, 2),
}
CASES = [(f, p) for f in FAMILIES for p in PROBLEMS if PROBLEMS[p].domain.kind in FAMILIES[f].domains]


def exact(family, problem, **options):
    method = FAMILIES[family](PROBLEMS[problem].domain, **options)
    return PROBLEMS[problem], method, PROBLEMS[problem].exact_network(method)


def mean_and_error(values):
    return float(values.mean()), float(values.std() / len(values) ** 0.5)
