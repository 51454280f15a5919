"""However a run is interrupted, it ends with exactly the weights and metrics of an undisturbed one."""

import os
import resource
import shutil
import signal
import socket
from pathlib import Path

import pytest
import torch

from bench import run, status
from helpers import PLUGINS, finish, found, scores, start, weights


@pytest.fixture
def command(bits, monkeypatch):
    """A run in 10 steps and 4 + 16 evaluation batches, whose undisturbed result is in calm/."""
    arguments = [*bits, *PLUGINS, "method=scripted", "runtime.eval_batch=4"]
    assert run.main([*arguments, "results_dir=calm"]) == 0
    monkeypatch.setenv("TRACE", str(Path.cwd()))
    return arguments


def work_done(place):
    return len(Path(f"{place}-local").read_text().split())


def assert_undisturbed():
    assert weights().equal(weights("calm"))
    assert scores() == scores("calm")


def cued(command, cue, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CUE", cue)
        return run.main(command)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR2"])
def test_a_signal_saves_at_the_next_step(command, name, monkeypatch, capsys):
    assert cued(command, f"step:4:{name}", monkeypatch) == 128 + getattr(signal, name)
    assert work_done("step") == 4 and not found()
    status.main([])
    assert "stopped" in capsys.readouterr().out
    assert run.main(command) == 0
    assert work_done("step") == 10
    assert_undisturbed()


def test_interrupted_evaluations_keep_their_finished_batches(command, monkeypatch):
    assert cued(command, "bound:3:SIGTERM", monkeypatch) == 143
    assert cued(command, "sample:9:SIGINT", monkeypatch) == 130
    assert run.main(command) == 0
    assert (work_done("step"), work_done("bound"), work_done("sample")) == (10, 4 + 1, 16 + 1)
    assert_undisturbed()


def test_kill_9_in_training_and_in_sampling(command):
    command = [*command, "runtime.checkpoint_seconds=0"]
    finish(start(*command, CUE="step:8:SIGKILL"), -9)
    finish(start(*command, CUE="sample:9:SIGKILL"), -9)
    assert run.main(command) == 0
    assert (work_done("step"), work_done("sample")) == (8 + 5, 16 + 1)
    assert_undisturbed()


@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_newest_checkpoint_leaves_the_one_before(command, damage, monkeypatch):
    cued(command, "step:3:SIGTERM", monkeypatch)
    cued(command, "step:3:SIGTERM", monkeypatch)
    newest = max(Path("results/runs").glob("*/checkpoint-*.pt"))
    content = bytearray(newest.read_bytes())
    if damage == "flip":
        weight = torch.load(newest, weights_only=True)["trainer"]["model"]["embed.0.weight"]
        content[content.index(weight.numpy().tobytes()) + 2] ^= 1
    newest.write_bytes(content[: len(content) // 2] if damage == "cut" else content)
    assert run.main(command) == 0
    assert work_done("step") == 6 + 7
    assert_undisturbed()


def test_a_full_disk_leaves_the_last_good_checkpoint(command, monkeypatch):
    cued(command, "step:3:SIGTERM", monkeypatch)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))  # writes past this size fail, as on a full disk
    try:
        assert run.main(command) == 1
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Free some disk space" in found()[0].reason
    assert not list(Path("results").rglob("*.partial"))
    assert run.main(command) == 0
    assert work_done("step") == 3 + 7 + 7
    assert_undisturbed()


def test_two_identical_commands_do_the_work_once(command):
    Path("slow").touch()
    outputs = [finish(process) for process in [start(*command), start(*command)]]
    assert sum("Waiting for another process" in output for output in outputs) == 1
    assert (work_done("step"), work_done("sample")) == (10, 16)
    assert_undisturbed()


def on_two_ranks(command, status=0, **cues):
    """Start the ranks as torchrun does, but with its store listening on loopback only."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    shared |= {"TORCHELASTIC_USE_AGENT_STORE": "True"}
    for process in [start(*command, **shared, RANK="0"), start(*command, **shared, RANK="1", **cues)]:
        finish(process, status)
    del store


def assert_undisturbed_to_rounding():
    assert (weights() - weights("calm")).norm() < 1e-3 * weights("calm").norm()
    assert scores().keys() == scores("calm").keys()
    for key, (_, value, _) in scores().items():
        assert value == pytest.approx(scores("calm")[key][1], rel=1e-3)


@pytest.mark.skipif(not os.path.exists("/sys/class/net/lo"), reason="names the loopback interface as Linux does")
class TestTwoRanks:
    def test_agree_with_one_process_and_share_the_evaluation(self, command):
        on_two_ranks(command)
        assert_undisturbed_to_rounding()
        samplers = Path("sample-local").read_text().split()
        assert len(samplers) == 16 and len(set(samplers)) == 2

    def test_stop_together_and_resume_on_one(self, command):
        on_two_ranks(command, 143, CUE="step:4:SIGTERM")  # only the second rank is signalled
        assert run.main(command) == 0
        assert work_done("step") == 2 * 4 + 6
        assert_undisturbed_to_rounding()


def test_records_of_deleted_weights_never_share_a_row_with_new_ones(bits):
    assert run.main([*bits, "metrics=[nll_variational]"]) == 0
    before = {path.name: path.read_bytes() for path in Path("results/records").glob("*/*")}
    shutil.rmtree("results/runs")
    assert run.main([*bits, "metrics=[nll_variational]"]) == 0
    assert found(metric="nll_variational") and not list(Path("results").rglob("*.pt"))

    assert run.main([*bits, "metrics=[fd_pixels]"]) == 0
    assert {record.metric for record in found()} == {"fd_pixels", "train_images_per_s"}
    assert {path.name: path.read_bytes() for path in Path("results/superseded").glob("*/*")} == before

    assert run.main([*bits, "metrics=[nll_variational]"]) == 0
    assert {record.metric for record in found()} == {"fd_pixels", "nll_variational", "train_images_per_s"}
