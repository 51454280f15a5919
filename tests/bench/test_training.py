from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bench import run, sweep
from bench.ranks import Ranks
from bench.training import augment, checkpoints
from bench.training.batches import Batches
from bench.training.muon import Muon
from bench.training.optimizer import Optimizer, schedule
from bench.training.validation import Validation
from helpers import found, weights
from methods.noise import Noise

CPU = torch.device("cpu")


def train_config(*arguments):
    return sweep.cells(arguments)[0].provisional.train


@given(st.integers(4, 70), st.integers(1, 4), st.sampled_from([None, 5, 16]), st.integers(0, 50))
def test_ranks_and_micro_batches_split_the_same_global_batch(batch_size, size, micro_batch, step):
    def contents(parts):
        return [
            torch.cat(c) for c in zip(*((p.rows, p.uniform, p.noise.uniform(p.uniform)) for p in parts), strict=True)
        ]

    whole = list(Batches(50, batch_size, None, 3, Ranks(CPU)).at(step))
    parts = [
        p for rank in range(size) for p in Batches(50, batch_size, micro_batch, 3, Ranks(CPU, rank, size)).at(step)
    ]
    assert all(a.equal(b) for a, b in zip(contents(whole), contents(parts), strict=True))
    assert max(len(part.rows) for part in parts) <= (micro_batch or batch_size)
    assert sum(part.last for part in parts) == size


def test_an_epoch_shows_every_example_once():
    batches = Batches(21, 6, None, 0, Ranks(CPU))
    first, second = torch.cat([next(batches.at(step)).rows for step in range(7)]).reshape(2, 21).tolist()
    assert sorted(first) == sorted(second) == list(range(21)) and first != second


def test_accumulation_changes_nothing_but_rounding(bits):
    for micro_batch in ("null", "8"):
        assert run.main([*bits, "metrics=[]", f"runtime.micro_batch={micro_batch}", f"results_dir=m{micro_batch}"]) == 0
    assert (weights("m8") - weights("mnull")).norm() < 1e-3 * weights("mnull").norm()


@pytest.mark.parametrize("shape", [(16, 40), (40, 16), (8, 4, 3, 3)])
def test_muon_matches_torchs(shape):
    torch.manual_seed(0)
    layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
    ours, theirs = torch.zeros(shape).to(memory_format=layout), torch.zeros(shape).flatten(1)
    optimizers = Muon([ours], 0.02, 0.1, bfloat16=False), torch.optim.Muon([theirs], 0.02, weight_decay=0.1)
    for _ in range(3):
        gradient = torch.randn(shape)
        ours.grad, theirs.grad = gradient.to(memory_format=layout), gradient.flatten(1).clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours.flatten(1) - theirs).norm() < 0.04 * theirs.norm()  # torch's is in bfloat16


def test_the_learning_rate_warms_up_and_decays():
    train = train_config("train.images=1000", "train.batch_size=10", "train.warmup=0.2")
    assert [schedule(step, train) for step in (0, 9, 20, 60, 99)] == pytest.approx([0.05, 0.5, 1, 0.5, 1 / 80])


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_clipping_is_relative_to_the_usual_gradient(scale):
    model = torch.nn.Linear(1, 1, bias=False)
    optimizer = Optimizer(model, train_config("train.optimizer=adam"), bfloat16=False)
    for gradient, clipped in ((1, 1), (1, 1), (100, 3)):
        model.weight.grad = torch.full((1, 1), gradient * scale)
        optimizer._clip(3.0)
        assert float(model.weight.grad) == pytest.approx(clipped * scale, rel=1e-3)


def test_the_checkpoint_with_the_best_validation_loss_is_the_one_evaluated(bits, monkeypatch):
    losses, seen = iter([3.0, 1.0, 2.0]), []

    def scripted(self, net):
        seen.append(torch.cat([weight.flatten() for weight in net.model.state_dict().values()]))
        return next(losses)

    monkeypatch.setattr(Validation, "loss", scripted)
    assert run.main([*bits, "metrics=[]", "train.validations=3"]) == 0
    assert weights().equal(seen[1]) and not weights().equal(seen[2])
    assert found()[0].provenance["training"]["chosen_at_images"] == 7 * 32
    curves = EventAccumulator(str(next(Path("results/runs").glob("*/tensorboard")))).Reload()
    assert [event.value for event in curves.Scalars("loss/validation")] == [3, 1, 2]


def test_the_average_forgets_the_initial_weights_even_in_a_short_run(bits):
    assert run.main([*bits, "metrics=[]"]) == 0
    state = checkpoints.Checkpoints(next(Path("results/runs").glob("logistic*"))).resume()["trainer"]
    model, average = (state[part]["last.weight"] for part in ("model", "average"))  # it starts at zero
    assert 0 < (model - average).norm() < 0.1 * model.norm()


def test_augmentation_does_what_its_labels_say():
    image = torch.arange(4 * 8 * 3).reshape(1, 4, 8, 3) * 2

    def warped(x, **labels):
        vector = torch.tensor([[labels.get(f"l{index}", 0.0) for index in range(9)]])
        return augment.transform(x.flatten(1), vector, x.shape[1:], 256).reshape(x.shape)

    assert warped(image).equal(image)
    assert warped(image, l0=1.0).equal(image.flip(2)) and warped(image, l1=1.0).equal(image.flip(1))
    assert warped(image, l7=1.0)[:, :, 1:].equal(image[:, :, :-1])  # an eighth of the width
    assert warped(image[:, :, :4], l3=-1.0, l4=1.0).equal(image[:, :, :4].rot90(1, (1, 2)))
    used = (augment.draw_labels(0.12, Noise.seeded(20_000, 0)) != 0).double().mean(0)
    np.testing.assert_allclose(used, [0.5, 0.06, 0.12, 0.12, 0.12, 0.12, 0.06, 0.12, 0.12], atol=0.01)


def test_augmentation_trains_its_label_embedding(bits):
    assert run.main([*bits, "train.augment=0.5", "metrics=[nll_variational]"]) == 0
    assert found()[0].parameters == len(weights())
    assert "embed_labels.weight" in checkpoints.load(next(Path("results/runs").glob("*/weights.pt")))["weights"]
