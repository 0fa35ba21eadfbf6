import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tenon
from tenon import vision
from tenon.vision import transforms as T
from tests.vision.transform_cases import CASES, run

with np.load(Path(__file__).with_name("transforms.npz")) as archive:
    EXPECTED = dict(archive)

PICTURE = Image.fromarray(np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8))
RANDOM = [
    T.RandomCrop(14, padding=1, pad_if_needed=True, padding_mode="reflect"),
    T.RandomResizedCrop((6, 8)),
    T.RandomRotation(30),
    T.RandomAffine(10, (0.2, 0.2), (0.8, 1.2), 5),
    T.ColorJitter(0.4, 0.4, 0.4, 0.1),
    T.GaussianBlur(3),
    T.RandomHorizontalFlip(),
    T.RandomGrayscale(0.5),
    T.RandomApply([T.RandomInvert(1)]),
    T.RandomChoice([T.RandomPosterize(2, 1), T.RandomSolarize(99, 1)]),
    T.RandomOrder([T.RandomVerticalFlip(1), T.Pad((0, 1, 0, 0))]),
    T.RandAugment(),
    T.TrivialAugmentWide(),
]


@pytest.mark.parametrize("name", CASES)
def test_functions_match_torchvision(name):
    result, expected = run(tenon, vision, *CASES[name]), EXPECTED[name]
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    # A byte that is computed in floats may round the other way.
    is_rounded = name.startswith(("adjust_hue", "resize", "gaussian", "rotate", "affine")) and name.endswith("bytes")
    np.testing.assert_allclose(result.astype(float), expected, atol=1 if is_rounded else 3e-6)


@pytest.mark.parametrize("transform", RANDOM, ids=lambda each: type(each).__name__)
@pytest.mark.parametrize("image", [PICTURE, T.PILToTensor()(PICTURE)], ids=["pillow", "tensor"])
def test_a_seed_fixes_a_random_transform_and_its_pickled_copy(transform, image):
    def results(function):
        tenon.manual_seed(1)
        return [np.asarray(function(image)).tobytes() for _ in range(12)]

    assert len(set(first := results(transform))) > 1
    assert results(pickle.loads(pickle.dumps(transform))) == first


def test_chances_and_positions_are_even():
    tenon.manual_seed(0)
    flip = T.RandomHorizontalFlip(0.3)
    assert sum(flip(PICTURE) is not PICTURE for _ in range(2000)) == pytest.approx(600, abs=80)
    tops = [T.RandomCrop.get_params(PICTURE, (10, 16))[0] for _ in range(1500)]
    assert np.bincount(tops) == pytest.approx([500] * 3, abs=75)


def test_a_crop_that_never_fits_is_the_middle_at_the_nearest_ratio():
    assert T.RandomResizedCrop.get_params(Image.new("L", (100, 6)), (0.9, 1), (0.5, 2)) == (0, 44, 6, 12)


def test_erasing_fills_one_rectangle_of_a_copy():
    image = tenon.zeros(3, 20, 20)
    erased = T.RandomErasing(1, (0.25, 0.25), (1, 1), value=(1, 2, 3))(image)
    assert (erased.sum((1, 2)).tolist(), image.sum().item()) == ([100, 200, 300], 0)


def test_transforms_are_modules_and_the_second_spelling_agrees():
    first = T.Compose([T.ToTensor(), tenon.nn.Sequential(T.CenterCrop(4), T.Normalize([0.5], [2]))])
    second = T.Compose([T.v2.ToImage(), T.v2.ToDtype(tenon.float32, scale=True), T.CenterCrop(4)])
    tenon.testing.assert_close(first(PICTURE), (second(PICTURE) - 0.5) / 2)


@pytest.mark.parametrize(
    ("transform", "image", "error", "message"),
    [
        (T.Normalize([0], [1]), PICTURE, TypeError, "put ToTensor first"),
        (T.Normalize([0], [0]), tenon.ones(1, 2, 2), ValueError, "std must not hold a zero"),
        (T.Normalize([0, 0, 0], [1]), tenon.ones(1, 2, 2), RuntimeError, "3 values, but the image has 1"),
        (T.ToTensor(), tenon.ones(1, 2, 2), TypeError, "to_tensor: .* but is Tensor"),
        (T.Resize(2), np.ones((4, 4)), TypeError, "resize: .* but is ndarray"),
        (T.RandomCrop(13), PICTURE, ValueError, r"\(13, 13\) is larger"),
        (T.Pad(1, padding_mode="wrap"), PICTURE, ValueError, "padding_mode must be one of"),
    ],
)
def test_mistakes_are_named(transform, image, error, message):
    with pytest.raises(error, match=message):
        transform(image)
