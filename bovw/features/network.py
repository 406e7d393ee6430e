"""Running a pretrained network. Only this module needs torch."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
lazy import torch
lazy import transformers

from bovw._core.errors import BovwError
from bovw._core.schema import Array
from bovw._native.jit import cpu_has

_running = threading.Lock()  # torch uses every core for one batch


def run(folder: Path, batch: Array, n_patches: int) -> tuple[Array, Array]:
    """For images as (count, height, width, 3) floats: their patches' vectors, and a pooled one."""
    with _running, torch.inference_mode():
        network = _loaded(folder)
        pixels = torch.from_numpy(batch).to(network.device, network.dtype).permute(0, 3, 1, 2)
        # DINOv2 always fits its positions to the image; the first ViT has to be told.
        options = {"interpolate_pos_encoding": True} if network.config.model_type == "vit" else {}
        states = network(pixel_values=pixels, **options).last_hidden_state.float().cpu().numpy()
    if states.ndim == 4:  # a convolutional network's map
        patches = states.reshape(*states.shape[:2], -1).swapaxes(1, 2)
        return np.sqrt(patches.clip(0)), patches.mean(axis=1)
    return states[:, -n_patches:], states[:, 0]


@cache
def _loaded(folder: Path) -> Any:
    if torch.cuda.is_available():
        device, dtype = "cuda", torch.float16
    elif torch.backends.mps.is_available():
        device, dtype = "mps", torch.float16
    else:
        device, dtype = "cpu", torch.bfloat16 if cpu_has("avx512bf16") else torch.float32
    logging = transformers.utils.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # a classifier's head is left out on purpose
    logging.disable_progress_bar()
    try:
        safely = {"use_safetensors": True, "trust_remote_code": False, "local_files_only": True}
        return (
            transformers.AutoModel.from_pretrained(folder, dtype=dtype, **safely).to(device).eval()
        )
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise BovwError(f"cannot load the network in {folder}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
