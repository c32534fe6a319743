"""Graphs whose inputs and outputs stay on a device, and the one thread that may touch it."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from bipnet.bundle.errors import SettingsError
from bipnet.service.runtime import onnxruntime, session_options

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Buffer: TypeAlias = onnxruntime.OrtValue
PROBE = '<ir_version: 8, opset_import: ["" : 17]> probe (float[8, 8] x) => (float[8, 8] y) {y = MatMul(x, x)}'
FATAL = 4  # onnxruntime's log level


@dataclass(frozen=True)
class Accelerator:
    """Only these fields tell CUDA from the CPU, so tests run the same code without a GPU."""

    name: str
    provider: str
    options: Mapping[str, str] = field(default_factory=dict)
    # A CUDA graph belongs to the thread that recorded it, and no other may call CUDA during a recording.
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "device"), repr=False)

    def call(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kw: Arguments.kwargs
    ) -> Result:
        """The other methods, and all use of what they return, go through this."""
        return self._thread.submit(work, *args, **kw).result()

    def release(self, held: list[Any]) -> None:
        with suppress(RuntimeError):  # the process is ending
            self._thread.submit(held.clear)

    def upload(self, values: NDArray[Any]) -> Buffer:
        return Buffer.ortvalue_from_numpy(values, self.name, 0)

    def session(self, text: str) -> onnxruntime.InferenceSession:
        """Of a graph in ONNX's text format."""
        import onnx.parser

        session = onnxruntime.InferenceSession(
            onnx.parser.parse_model(text).SerializeToString(),
            session_options(),
            [(self.provider, dict(self.options))],
            enable_fallback=False,
        )
        if session.get_providers()[0] != self.provider:  # onnxruntime takes the CPU without a word
            raise RuntimeError("its libraries could not be loaded")
        return session


class BoundRun:
    """A run of fixed shapes on fixed buffers. CUDA records its kernels once and then replays them."""

    def __init__(
        self, session: onnxruntime.InferenceSession, number: int, inputs: dict[str, Buffer], output: Buffer
    ) -> None:
        """Each run of a session needs a number of its own."""
        self._session, self._binding, self.inputs, self._output = (
            session,
            session.io_binding(),
            inputs,
            output,
        )
        for name, buffer in inputs.items():
            self._binding.bind_ortvalue_input(name, buffer)
        self._binding.bind_ortvalue_output(session.get_outputs()[0].name, output)
        self._options = onnxruntime.RunOptions()
        self._options.add_run_config_entry("gpu_graph_id", str(number))
        self()

    def __call__(self) -> NDArray[Any]:
        self._session.run_with_iobinding(self._binding, self._options)
        return np.array(self._output.numpy())  # on the CPU, that is the buffer itself


@cache
def cuda() -> Accelerator:
    """Raises SettingsError, with the reason, unless a graph really runs there."""
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        raise SettingsError("this onnxruntime has no CUDA; install the `gpu` extra in place of `cpu`")
    # Without TF32, fp32 means what it says. The arena would otherwise double whenever it grows.
    options = {"enable_cuda_graph": "1", "use_tf32": "0", "arena_extend_strategy": "kSameAsRequested"}
    accelerator = Accelerator("cuda", "CUDAExecutionProvider", options)
    try:
        accelerator.call(_probe, accelerator)
    except Exception as error:  # onnxruntime's errors share no base class
        raise SettingsError(f"CUDA does not work here: {_cause(error)}") from None
    return accelerator


def _probe(accelerator: Accelerator) -> None:
    onnxruntime.set_default_logger_severity(FATAL)  # the error is raised as well
    onnxruntime.preload_dlls()
    session = accelerator.session(PROBE)
    first, second = (accelerator.upload(np.ones((8, 8), dtype=np.float32)) for _ in range(2))
    BoundRun(session, 0, {"x": first}, second)


def _cause(error: Exception) -> str:
    """CUDA's own words, which onnxruntime wraps in a C++ signature."""
    return str(error).rpartition("CUDA failure ")[2].partition(" ; ")[0]
