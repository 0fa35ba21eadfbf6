"""Records torchvision's results for the cases in tests/vision/transform_cases.py. It needs torchvision 0.28."""

from pathlib import Path

import numpy as np
import torch
import torchvision

from tests.vision import transform_cases

if __name__ == "__main__":
    results = {name: transform_cases.run(torch, torchvision, *case) for name, case in transform_cases.CASES.items()}
    np.savez_compressed(Path(transform_cases.__file__).with_name("transforms.npz"), **results)
