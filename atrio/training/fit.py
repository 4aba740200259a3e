"""The training loop, which resumes from its checkpoint."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from atrio.inference.models import Role
from atrio.training.batches import Batch, draw_batch
from atrio.training.examples import Pool
from atrio.training.loss import losses
from atrio.training.network import AtriumNet

logger = logging.getLogger(__name__)

BATCH_SIZE = 16
_CHECKPOINT_STEPS = 200
_WARM_UP_STEPS = 60


def fit(
    network: AtriumNet,
    pools: Sequence[Pool],
    role: Role,
    *,
    steps: int,
    learning_rate: float,
    checkpoint: Path,
) -> AtriumNet:
    """Train `network`, and give the running average of its weights."""
    torch.set_flush_denormal(True)  # The hinge maps' far cells would slow a CPU many times over.
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    memory = min(0.995, 1 - min(1, 14 / steps))
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(memory), use_buffers=True)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    parts = {"network": network, "average": average, "optimiser": optimiser}
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        done = saved["done"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    history = defaultdict(list)
    for step in range(done + 1, steps + 1):
        rng = np.random.default_rng([steps, step])
        torch.manual_seed(step)
        batch = Batch(*(part.to(device) for part in draw_batch(pools, role, BATCH_SIZE, rng)))
        terms = losses(network(batch.windows), batch)
        optimiser.param_groups[0]["lr"] = learning_rate * _pace(step, steps)
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 3.0)
        optimiser.step()
        average.update_parameters(network)

        for name, term in terms.items():
            history[name].append(term.item())
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            means = " ".join(f"{name} {np.mean(values):.3f}" for name, values in history.items())
            logger.info("%s step %d of %d: %s", role, step, steps, means)
            history.clear()
            partial = checkpoint.with_suffix(".partial")
            torch.save(
                {"done": step} | {n: part.state_dict() for n, part in parts.items()}, partial
            )
            partial.replace(checkpoint)
    network.load_state_dict(average.module.state_dict())
    return network.cpu().eval()


def _pace(step: int, steps: int) -> float:
    return min(step / _WARM_UP_STEPS, 0.02 + 0.49 * (1 + math.cos(math.pi * step / steps)))
