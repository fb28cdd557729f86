"""A PyTorch model as it is to be traced, and its writing as ONNX."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

Inputs = dict[str, tuple[torch.Tensor, dict[int, str]]]
"""For each input's name, an example and the names of its dynamic axes."""


class Traced(torch.nn.Module):  # type: ignore[misc]
    """A function of tensors, with the model that owns its weights. By default it is the model."""

    def __init__(
        self, model: Any, inputs: Inputs, function: Callable[..., Any] | None = None
    ) -> None:
        super().__init__()
        self.model, self.inputs, self.function = model, inputs, function or model.forward
        self.examples = tuple(example for example, _ in inputs.values())
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)

    def write(self, path: Path) -> None:
        unfinished = path.with_suffix(".part")
        torch.onnx.export(
            self,
            self.examples,
            unfinished,
            input_names=list(self.inputs),
            dynamic_axes={name: axes for name, (_, axes) in self.inputs.items()},
            dynamo=False,
        )
        unfinished.rename(path)
