"""What a site would otherwise run: networks shaped as nnU-Net's, with random weights."""

import torch
from monai.inferers.utils import sliding_window_inference
from monai.networks.nets.dynunet import DynUNet

from benchmarks.figures import seconds

_FULL_FIELD = (320, 320, 88)
"""400 × 400 × 110 mm at 1.25 mm."""


@torch.inference_mode()
def frames_s(count: int) -> float:
    network = _nnunet(2, (32, 64, 128, 256, 512, 512))
    frames = torch.randn(count, 1, 1, 256, 224)
    network(frames[0])
    return seconds(lambda: [network(frame) for frame in frames])


@torch.inference_mode()
def scan_s() -> float:
    network, scan = _nnunet(3, (32, 64, 128, 256, 320)), torch.randn(1, 1, *_FULL_FIELD)
    return seconds(lambda: sliding_window_inference(scan, (96, 80, 96), 1, network, 0.5))


def _nnunet(dimensions: int, filters: tuple[int, ...]) -> DynUNet:
    strides = [1] + [2] * (len(filters) - 1)
    return DynUNet(dimensions, 1, 2, [3] * len(filters), strides, strides[1:], filters).eval()
