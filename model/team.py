"""The processes that `torchrun` starts. Without it there is one, and nothing here does anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from bipnet.bundle.errors import SettingsError
from bipnet.model.settings import TrainingSettings, launched_rank

PATIENCE = timedelta(days=1)  # the others wait while the leader validates and fits the ranker

Value = TypeVar("Value")


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """The leader is 0."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def training_device(settings: TrainingSettings) -> torch.device:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise SettingsError("--device cuda: PyTorch finds no CUDA device")
    if settings.device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    number = 0 if launched_rank() is None else int(os.environ["LOCAL_RANK"])
    if number >= (count := torch.cuda.device_count()):
        raise SettingsError(f"each process needs a GPU of its own, and this machine has {count}")
    return torch.device("cuda", number)


@contextmanager
def joined(settings: TrainingSettings) -> Iterator[None]:
    if launched_rank() is None:
        yield
        return
    if (device := training_device(settings)).type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    yield
    distributed.destroy_process_group()


def from_leader(value: Value) -> Value:
    held: list[Any] = [value]
    if distributed.is_initialized():
        distributed.broadcast_object_list(held, 0)
    given: Value = held[0]
    return given


def in_step(module: nn.Module) -> nn.Module:
    """Its parameters' gradients become the mean of every process's."""
    if not distributed.is_initialized():
        return module
    # The tables are buffers, and `summed_rows` keeps them alike at far less cost.
    return DistributedDataParallel(module, forward_sync_buffers=False, find_unused_parameters=True)


def summed(values: Tensor) -> Tensor:
    if distributed.is_initialized():
        distributed.all_reduce(values)
    return values


def summed_rows(rows: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of a table that any process touched, and their gradients added up."""
    if not distributed.is_initialized():
        return rows, gradient
    counts = rows.new_zeros(size())
    counts[rank()] = len(rows)
    ends = summed(counts).cumsum(0).tolist()
    every = rows.new_zeros(ends[-1])
    every[ends[rank()] - len(rows) : ends[rank()]] = rows
    touched = torch.unique(summed(every))
    total = gradient.new_zeros(len(touched), gradient.shape[1])
    return touched, summed(total.index_copy_(0, torch.searchsorted(touched, rows), gradient))
