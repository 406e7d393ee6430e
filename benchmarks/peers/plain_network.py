"""What people write with DINOv2: its pooled output for the centre of each image, and a logistic
regression. Run it on a folder with ``train/`` and ``test/``."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from transformers import AutoModel

_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def _centre(path: Path) -> np.ndarray:
    """As the model's own processor, which would need torchvision."""
    image = Image.open(path).convert("RGB")
    width, height = (round(side * 256 / min(image.size)) for side in image.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    image = image.resize((width, height), Image.Resampling.BICUBIC)
    pixels = np.asarray(image)[top : top + 224, left : left + 224] / 255
    return ((pixels - _MEAN) / _SPREAD).transpose(2, 0, 1)


@torch.inference_mode()
def embed(paths: list[Path]) -> np.ndarray:
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    batches = (np.array(list(map(_centre, paths[i : i + 16]))) for i in range(0, len(paths), 16))
    return np.vstack([network(torch.from_numpy(each).float()).pooler_output for each in batches])


def accuracy(train: np.ndarray, labels: list[str], test: np.ndarray, truth: list[str]) -> float:
    guesses = LogisticRegression(max_iter=1000).fit(train, labels).predict(test)
    return balanced_accuracy_score(truth, guesses)


if __name__ == "__main__":
    train, test = (sorted(Path(sys.argv[1], part).glob("*/*")) for part in ("train", "test"))
    labels, truth = ([path.parent.name for path in part] for part in (train, test))
    print(json.dumps({"mean_class_accuracy": accuracy(embed(train), labels, embed(test), truth)}))
