"""A network to its shipped ONNX file and back."""

import warnings
from pathlib import Path

import onnx
import torch
from onnx.numpy_helper import to_array

from atrio.inference.window import SIZE
from atrio.training.network import AtriumNet

_OUTPUTS = ["maps", "view", "valve"]


def save_network(network: AtriumNet, path: Path) -> None:
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings():
        # Only the older exporter, unfolded, keeps every weight under its PyTorch name.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 1, SIZE, SIZE),),
            partial,
            input_names=["windows"],
            output_names=_OUTPUTS,
            dynamic_axes={name: {0: "count"} for name in ["windows", *_OUTPUTS]},
            do_constant_folding=False,
            dynamo=False,
        )
    partial.replace(path)


def load_network(path: Path) -> AtriumNet:
    graph = onnx.load(path).graph
    weights = {each.name: torch.tensor(to_array(each)) for each in graph.initializer}
    for node in graph.node:  # The exporter stores equal weights once.
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    network = AtriumNet()
    network.load_state_dict(weights)
    return network.eval()
