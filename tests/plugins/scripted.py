"""A method that misbehaves on cue. The cues come from the environment, so they do not change the run's id."""

import os
import signal
import time
from collections import Counter
from pathlib import Path

import torch

from methods.gaussian_vp import GaussianVP


class Scripted(GaussianVP):
    def __init__(self, domain, fault=None):
        super().__init__(domain)
        self.fault, self.counts = fault, Counter()

    def cue(self, place):
        self.counts[place] += 1
        if folder := os.environ.get("TRACE"):
            with (Path(folder) / f"{place}-{os.environ.get('SLURM_JOB_ID', 'local')}").open("a") as file:
                file.write(f"{os.getpid()}\n")
            if place == "step" and (Path(folder) / "slow").exists():
                time.sleep(0.5)
        where, count, name = os.environ.get("CUE", "::").split(":")
        if where == place and int(count) == self.counts[place]:
            os.kill(os.getpid(), getattr(signal, name))

    def loss(self, net, x, u, noise):
        loss = super().loss(net, x, u, noise)
        if not torch.is_grad_enabled():
            return loss
        self.cue("step")
        if self.fault == "crash":
            raise RuntimeError("a bug in the method")
        return loss * torch.nan if self.fault == "nan" and self.counts["step"] > 3 else loss

    def prior_term(self, x):
        if list(Path().glob("results/runs/*/weights.pt")):  # and so not in validation
            self.cue("bound")
        return super().prior_term(x)

    def read_out(self, *arguments):
        self.cue("sample")
        return super().read_out(*arguments)
