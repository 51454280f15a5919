"""One step of training, and the state that it changes."""

import copy
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn

from bench import devices
from bench.assembly import as_batch, build_model
from bench.config import Config
from bench.data.dataset import Dataset
from bench.nets.network import CountedNetwork
from bench.ranks import Ranks
from bench.training import augment
from bench.training.batches import Batches, MicroBatch
from bench.training.optimizer import Optimizer
from methods.base import Method
from methods.time_proposal import TimeProposal

PROPOSAL_MEMORY = 20_000  # examples


class Trainer:
    def __init__(self, config: Config, data: Dataset, method: Method, ranks: Ranks) -> None:
        self.train, self.data, self.method, self.ranks = config.train, data, method, ranks
        self.bfloat16 = devices.uses_bfloat16(self.train.precision, ranks.device)
        self.examples = torch.from_numpy(data.train).to(ranks.device)
        self.batches = Batches(len(data.train), self.train.batch_size, config.runtime.micro_batch, config.seed, ranks)
        self.model = build_model(config, data.shape, method).to(ranks.device)
        self.average = copy.deepcopy(self.model).requires_grad_(False)
        self.parallel = DistributedDataParallel(self.model) if ranks.size > 1 else None
        self.forward = devices.compiled(self.parallel or self.model, config.runtime.compile)
        self.optimizer = Optimizer(self.model, self.train, self.bfloat16, config.runtime.compile == "cuda_graphs")
        self.proposal = TimeProposal().to(ranks.device)
        self.steps_done = 0
        self._averaged = list(self.average.parameters())

    @property
    def images_seen(self) -> int:
        return self.steps_done * self.train.batch_size

    def losses(self, batch: MicroBatch) -> tuple[Tensor, Tensor]:
        """The summed, importance-weighted loss of a micro-batch, and its tally for the time proposal."""
        batch.noise.seed_torch()
        x, labels = as_batch(self.examples[batch.rows], self.ranks.device), None
        if self.train.augment:
            labels = augment.draw_labels(self.train.augment, batch.noise)
            x = augment.transform(x, labels, self.data.shape, self.data.classes)
        u, weight = self.proposal.transform(batch.uniform)
        net = CountedNetwork(self.forward, self.data.shape[:-1], self.bfloat16, labels, batch.noise)
        loss = self.method.loss(net, x, u, batch.noise)
        return (weight * loss).sum(), self.proposal.tally(u, loss)

    def step(self) -> Tensor:
        """Returns the mean loss of the global batch, left on the device so that nothing waits for it."""
        sums = []
        for batch in self.batches.at(self.steps_done):
            with self.parallel.no_sync() if self.parallel and not batch.last else nullcontext():
                loss, tally = self.losses(batch)
                (loss * self.ranks.size / self.train.batch_size).backward()  # DDP averages over ranks
            sums.append(torch.cat([loss.detach()[None], tally.flatten()]))
        total = self.ranks.sum(torch.stack(sums).sum(0))
        if self.train.time_sampling == "importance":
            # A non-finite loss ends the run; until that is noticed, the times must stay valid.
            tally = total[1:].reshape(2, -1).nan_to_num(0, 0)
            self.proposal.update(tally, 0.5 ** (self.train.batch_size / PROPOSAL_MEMORY))
        self.optimizer.step(self.steps_done)
        self.steps_done += 1
        self._update_average()
        return total[0] / self.train.batch_size

    def _update_average(self) -> None:
        half_life = min(self.train.ema_half_life, self.train.ema_ramp * self.images_seen)
        decay = 0.5 ** (self.train.batch_size / half_life) if half_life else 0.0
        get_ema_multi_avg_fn(decay)(self._averaged, self.optimizer.weights, None)

    def _parts(self) -> dict[str, nn.Module | Optimizer]:
        return {"model": self.model, "average": self.average, "optimizer": self.optimizer, "proposal": self.proposal}

    def state_dict(self) -> dict[str, Any]:
        return {"steps_done": self.steps_done, **{name: part.state_dict() for name, part in self._parts().items()}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps_done = state["steps_done"]
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
