import gzip
import pickle
import struct
import tarfile

import numpy as np
import pytest

from tenon.formats import recordio
from tenon.utils.data import DataLoader
from tenon.vision import datasets, transforms
from tests.mx.pipelines import pixels, png

PLANES = np.random.default_rng(0).integers(256, size=(2, 3, 32, 32), dtype=np.uint8)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def test_an_image_folder_is_sorted_and_names_a_bad_file(tmp_path):
    for number, name in enumerate(["cat/a.PNG", "cat/deep/b.png", "dog/a.png"]):
        write(tmp_path / name, png(pixels(0) // (number + 1)))
    write(tmp_path / "dog/notes.txt", b"")
    folder = datasets.ImageFolder(tmp_path, transforms.PILToTensor(), lambda label: label + 10)
    images, labels = next(iter(DataLoader(folder, 3)))
    assert (folder.class_to_idx, labels.tolist()) == ({"cat": 0, "dog": 1}, [10, 10, 11])
    assert images.permute(0, 2, 3, 1).tolist() == [(pixels(0) // number).tolist() for number in (1, 2, 3)]

    write(tmp_path / "dog/a.png", png(pixels(0))[:60])
    with pytest.raises(ValueError, match=r"(?s)dog/a\.png cannot be decoded.*index 2"):
        list(DataLoader(folder, num_workers=1))
    (tmp_path / "eel").mkdir()
    with pytest.raises(FileNotFoundError, match="for the classes eel"):
        datasets.ImageFolder(tmp_path)


@pytest.mark.parametrize("folder", ["", "FashionMNIST/raw"])
def test_idx_files(tmp_path, folder):
    images = struct.pack(">4I", 0x803, 2, 32, 32) + PLANES[:, 0].tobytes()
    write(tmp_path / folder / "t10k-images-idx3-ubyte.gz", gzip.compress(images))
    write(tmp_path / folder / "t10k-labels-idx1-ubyte", struct.pack(">2I2B", 0x801, 2, 7, 9))
    image, label = datasets.FashionMNIST(tmp_path, train=False, download=True)[1]
    assert (np.asarray(image).tolist(), label) == (PLANES[1, 0].tolist(), 9)
    with pytest.raises(RuntimeError, match=r"train-images.*downloads nothing"):
        datasets.FashionMNIST(tmp_path, download=True)


def cifar_batch(protocol):
    return pickle.dumps({b"data": PLANES.reshape(2, -1), b"labels": [3, 5]}, protocol)


@pytest.mark.parametrize("form", ["binary", "archive", 2, 5])
def test_cifar_in_each_form(tmp_path, form):
    if form == "binary":
        write(
            tmp_path / "cifar-10-batches-bin/test_batch.bin", b"\3" + PLANES[0].tobytes() + b"\5" + PLANES[1].tobytes()
        )
    elif form == "archive":
        write(tmp_path / "scratch", cifar_batch(4))
        with tarfile.open(tmp_path / "cifar-10-python.tar.gz", "w:gz") as archive:
            archive.add(tmp_path / "scratch", "cifar-10-batches-py/test_batch")
    else:
        write(tmp_path / "cifar-10-batches-py/test_batch", cifar_batch(form))
    cifar = datasets.CIFAR10(tmp_path, train=False, transform=transforms.PILToTensor())
    assert [(image.tolist(), label) for image, label in cifar] == [(PLANES[0].tolist(), 3), (PLANES[1].tolist(), 5)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(pickle.dumps({"data": print}), "needs builtins.print"), (cifar_batch(2)[:99], "truncated"), (b"", "empty")],
    ids=["code", "truncated", "empty"],
)
def test_a_bad_cifar_batch_is_named(tmp_path, content, cause):
    write(tmp_path / "test_batch", content)
    with pytest.raises(ValueError, match=f"test_batch .*{cause}"):
        datasets.CIFAR10(tmp_path, train=False)


def test_records(tmp_path):
    records = [recordio.encode(recordio.pack((0, label, 0, 0), png(pixels(n)))) for n, label in enumerate([4, 0.5])]
    write(tmp_path / "a.rec", b"".join(records))
    dataset = datasets.ImageRecordDataset(tmp_path / "a.rec", np.array)
    assert (len(dataset), dataset[0][0].tolist(), repr(dataset[0][1])) == (2, pixels(0).tolist(), "4")
    with pytest.raises(ValueError, match=r"record 1 of .*a\.rec has the label 0\.5"):
        dataset[1]
    (tmp_path / "a.idx").write_text(f"1\t{len(records[0])}\n0\t0\n")
    dataset = datasets.ImageRecordDataset(tmp_path / "a.rec", np.array, float_labels=True)
    assert [labels.item() for _, labels in DataLoader(dataset, num_workers=2)] == [0.5, 4]
