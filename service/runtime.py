"""The one place that starts onnxruntime."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime
from numpy.typing import NDArray

from bipnet.bundle.arrays import Arrays

__all__ = ["Graph", "onnxruntime", "session_options"]


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    # A request is too little work to share among threads; more cores take more workers.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan for every input shape that it has met
    return options


class Graph:
    """An ONNX file, called with its inputs by name."""

    def __init__(self, path: Path, constants: Arrays | None = None) -> None:
        """`constants` take the place of the file's own."""
        options = session_options()
        # onnxruntime does not copy them, so they must outlive it.
        self._constants = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(values)
            for name, values in (constants or {}).items()
        }
        for name, value in self._constants.items():
            options.add_initializer(name, value)
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(self._outputs, inputs)
        return outputs
