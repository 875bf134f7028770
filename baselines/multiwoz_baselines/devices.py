"""What a torch device can do."""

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


def has_fast_bfloat16(device: torch.device) -> bool:
    """bfloat16 is several times faster than float32 on a CPU that has it, and far slower where emulated."""
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # old torch lacks it
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16"))
