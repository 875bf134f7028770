"""Checking a torch device's name."""

import torch

from multiwoz_env import InputError


def find_device(name: str) -> torch.device:
    try:
        tensor = torch.zeros(1, device=name)
        tensor.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"torch cannot use the device {name!r}: {str(error).splitlines()[0][:200]}"
        ) from None
    return tensor.device
