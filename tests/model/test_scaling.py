"""Training that is interrupted, shared among processes, or in mixed precision."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from torch.nn.modules.module import register_module_forward_hook

from bipnet.model import step
from bipnet.model.fitting import Fitting
from bipnet.model.resumption import STATE, Resumption
from bipnet.model.run import Run
from bipnet.model.trainer import train
from tests.shops import SMALL, bipnet, environment, write_events


class StoppedError(Exception):
    pass


def interrupt(log, folder, steps, settings=SMALL):
    """Stops a training right after it has saved its state at that step."""
    taken, take, keep = [], Fitting.step, Resumption.keep

    def keep_and_stop(self, state, at_once=False):
        if len(taken) >= steps:
            keep(self, state, at_once=True)
            raise StoppedError

    with pytest.MonkeyPatch.context() as patch, pytest.raises(StoppedError):
        patch.setattr(Fitting, "step", lambda *given: taken.append(1) or take(*given))
        patch.setattr(Resumption, "keep", keep_and_stop)
        train(log, settings, unfinished=folder)


def assert_same_weights(first, second, tolerance=0.0):
    torch.testing.assert_close(
        first.network.state_dict(), second.network.state_dict(), rtol=0, atol=tolerance
    )


def test_a_training_that_is_interrupted_again_and_again_ends_as_a_whole_one_does(log, run, tmp_path, capsys):
    for steps in (130, 150, 200):  # in the first and second epochs of the rehearsal, and in the last fit
        interrupt(log, tmp_path, steps)
    capsys.readouterr()
    resumed = train(log, SMALL, unfinished=tmp_path)
    printed = capsys.readouterr().err
    assert ("resuming" in printed, "validation epoch" in printed) == (True, False)
    assert_same_weights(resumed, run)
    torch.testing.assert_close(resumed.ranker.state_dict(), run.ranker.state_dict(), rtol=0, atol=0)
    assert resumed.description.metrics == run.description.metrics


def test_a_state_of_other_data_or_settings_or_a_damaged_one_is_not_taken_up(log, tmp_path):
    interrupt(log, tmp_path, 1)
    assert Resumption(tmp_path, log, SMALL, None).found
    assert not Resumption(tmp_path, log, SMALL.model_copy(update={"seed": 9}), None).found
    assert not Resumption(tmp_path, replace(log, sessions=log.sessions.split(1)[0]), SMALL, None).found
    (tmp_path / STATE).write_bytes((tmp_path / STATE).read_bytes()[:5000])
    assert not Resumption(tmp_path, log, SMALL, None).found


def test_two_processes_learn_what_one_does(shop, tmp_path):
    events = write_events(tmp_path / "events.csv", sessions=400, seed=3)
    words = ["train", events, "--items", shop / "items.csv", "--dropout", 0, "--max-epochs", 1, "--no-ranker"]
    words += ["--dimension", 16, "--heads", 2, "--device", "cpu", "--out"]
    assert bipnet(*words, tmp_path / "one").returncode == 0
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = map(str, [*torchrun, "--nproc-per-node", 2, "-m", "bipnet", *words, tmp_path / "two"])
    done = subprocess.run(list(command), env=environment({}), capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.count("Saved")) == (0, 1), done.stderr
    assert_same_weights(Run.load(tmp_path / "two"), Run.load(tmp_path / "one"), 2e-3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.csv", "one", "two"]


@pytest.mark.parametrize("network", ["bipnet", "hgcc"])
def test_mixed_precision_learns_as_well_and_keeps_fp32_weights(log, built, monkeypatch, network):
    monkeypatch.setattr(step, "mixes_precision", lambda _: True)
    computed = set()
    with register_module_forward_hook(lambda _, __, result: computed.add(getattr(result, "dtype", None))):
        mixed = train(log, SMALL.model_copy(update={"model": network, "max_epochs": 1, "ranker": False}))
    ours, full = (each.description.metrics["learning_curve"][0] for each in (mixed, built(network)[0]))
    assert ours["loss"] == pytest.approx(full["loss"], rel=0.02)
    assert torch.bfloat16 in computed
    assert {each.dtype for each in mixed.network.state_dict().values()} == {torch.float32}
