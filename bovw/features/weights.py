"""Finding a pretrained network's files: in a folder, in Hugging Face's cache, or on its hub."""

import hashlib
import importlib.util
import json
import warnings
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

lazy import huggingface_hub

from bovw._core import progress
from bovw._core.errors import BovwError, BovwWarning, require

_FILES = "config.json", "preprocessor_config.json", "model.safetensors"  # no code, and no pickle
_EXTRA = "torch", "transformers", "huggingface_hub", "platformdirs"
# Seconds. Mirrors have their users set waits of years, which overflow the HTTP client's timer.
_LONGEST_WAIT = 86_400


class Weights(NamedTuple):
    folder: Path
    revision: str | None
    checksum: str  # of all the files
    settings: dict[str, Any]  # of the network and of its input


@cache
def find_weights(name: str, revision: str | None, checksum: str | None) -> Weights:
    """The files of a network, which must be those of ``checksum`` if one is given."""
    is_installed = all(map(importlib.util.find_spec, _EXTRA))
    require(is_installed, "learned words need bovw's 'learned' extra: pip install \".[learned]\"")
    is_folder = Path(name).is_dir()
    folder = Path(name) if is_folder else _snapshot(name, revision, is_recorded=bool(checksum))
    digest, settings = hashlib.sha256(), dict[str, Any]()
    for path in map(folder.joinpath, _FILES):
        require(path.is_file(), f"the network '{name}' has no {path.name}; choose another")
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
        try:
            settings |= json.loads(path.read_bytes()) if path.suffix == ".json" else {}
        except ValueError as error:
            raise BovwError(f"{path} is damaged: {error}") from error
    problem = f"the weights of '{name}' are not those that the model was made with"
    require(checksum in (None, digest.hexdigest()), f"{problem}; restore them, or fit it again")
    return Weights(
        folder.resolve(), None if is_folder else folder.name, digest.hexdigest(), settings
    )


def _snapshot(name: str, revision: str | None, is_recorded: bool) -> Path:
    require(not Path(name).is_absolute(), f"the network's folder, {name}, does not exist")
    wanted: dict[str, Any] = {"repo_id": name, "revision": revision, "allow_patterns": [*_FILES]}
    try:
        found = [
            huggingface_hub.try_to_load_from_cache(name, each, revision=revision) for each in _FILES
        ]
        if all(isinstance(each, str) for each in found):
            return Path(str(found[0])).parent
        if is_recorded:
            message = f"this model needs the network '{name}', which is now being downloaded"
            warnings.warn(message, BovwWarning, stacklevel=2)
        hub = huggingface_hub.constants
        hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
        with progress.stage(f"Downloading {name}"):
            return Path(huggingface_hub.snapshot_download(**wanted))
    except Exception as error:  # the hub's client fails in many ways
        cause = str(error).strip().partition("\n")[0]
        raise BovwError(f"cannot fetch the network '{name}': {cause}") from error
