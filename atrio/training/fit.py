"""The training loop, which resumes from its checkpoint."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

logger = logging.getLogger(__name__)

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_CHECKPOINT_STEPS = 200
_WARM_UP_STEPS = 60


def fit(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    losses: Callable[[Generator], dict[str, Tensor]],
    *,
    steps: int,
    checkpoint: Path,
) -> None:
    """Lower the `losses` of random batches; `network` ends as its weights' running average."""
    memory = min(0.995, 1 - min(1, 14 / steps))
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(memory), use_buffers=True)
    rates = [optimiser.defaults["lr"] for optimiser in optimisers]
    parts: list[nn.Module | torch.optim.Optimizer] = [network, average, *optimisers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, map_location=DEVICE)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    network.train()
    history = defaultdict(list)
    for step in range(done + 1, steps + 1):
        torch.manual_seed(step)
        terms = losses(np.random.default_rng([steps, step]))
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 3.0)
        for optimiser, rate in zip(optimisers, rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * _pace(step, steps)
            optimiser.step()
        average.update_parameters(network)

        for name, term in terms.items():
            history[name].append(term.item())
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            means = " ".join(f"{name} {np.mean(values):.3f}" for name, values in history.items())
            logger.info("%s step %d of %d: %s", checkpoint.stem, step, steps, means)
            history.clear()
            partial = checkpoint.with_suffix(".partial")
            torch.save((step, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
    network.load_state_dict(average.module.state_dict())
    network.cpu().eval()


def _pace(step: int, steps: int) -> float:
    return min(step / _WARM_UP_STEPS, 0.02 + 0.49 * (1 + math.cos(math.pi * step / steps)))
