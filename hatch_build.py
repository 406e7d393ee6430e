"""Ask for the OpenCV that the environment already has.

OpenCV comes as four packages that all own ``cv2``. pip lets one overwrite another, and a
requirement cannot say "any of these", so the choice is made when bovw is built.
"""

import site
import sys
from importlib.machinery import PathFinder
from importlib.metadata import distributions
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

_RICHEST_FIRST = (
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
    "opencv-python",
    "opencv-python-headless",
)


class OpenCVHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = self.config["dependencies"] + _opencv(self.config["opencv"])


def _opencv(versions: str) -> list[str]:
    # pip takes these folders off sys.path for the build, but runs it with the same Python.
    folders = site.getsitepackages()
    if sys.prefix == sys.base_prefix:
        folders.append(site.getusersitepackages())
    for name in _RICHEST_FIRST:
        if any(distributions(name=name, path=folders)):
            return [f"{name}{versions}"]
    if (found := PathFinder.find_spec("cv2", folders)) and found.origin:
        return []  # built by its user, as for CUDA
    return [  # on Linux the usual package needs libGL, which servers lack
        f"opencv-python{versions}; sys_platform != 'linux'",
        f"opencv-python-headless{versions}; sys_platform == 'linux'",
    ]
