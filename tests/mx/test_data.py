"""What the recorded pipelines cannot show: refusals, threads, and local copies of well-known data sets."""

import pickle
import struct
import warnings

import numpy as np
import pytest

import tenon.mx as mx
from tests.mx.pipelines import COUNT, pixels, record_iterator, write_files

RANDOM = {
    "data_shape": (3, 4, 4),
    **dict.fromkeys(("shuffle", "rand_mirror", "random_resized_crop"), True),
    **dict.fromkeys(("brightness", "contrast", "saturation", "pca_noise", "max_shear_ratio", "min_random_area"), 0.2),
    **dict.fromkeys(("random_h", "random_s", "random_l", "max_rotate_angle", "max_random_illumination"), 20),
}


@pytest.fixture
def folder(tmp_path):
    write_files(mx, tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-9], "is truncated: the record at byte"),
        (lambda content: content[:6], "is truncated"),
        (lambda content: content[:4] + struct.pack("<I", 2**29 - 1), "claims 536870911 bytes, but 0 are left"),
        (lambda content: content + b"more bytes", "is damaged"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
)
def test_a_bad_record_file_is_refused_by_name(damage, cause, folder):
    path = folder / "a.rec"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(mx.MXNetError, match=rf"a\.rec.*{cause}"):
        list(iter(mx.recordio.MXRecordIO(path, "r").read, None))
    with pytest.raises(mx.MXNetError, match=rf"a\.rec.*{cause}"):
        record_iterator(mx, folder, data_shape=(3, 2, 2))


def test_a_record_that_is_no_image_is_named(tmp_path):
    writer = mx.recordio.MXRecordIO(tmp_path / "a.rec", "w")
    writer.write(mx.recordio.pack((0, 1, 2, 0), b"<html>"))
    writer.close()
    with pytest.raises(mx.MXNetError, match=r"byte 0 of .*a\.rec: it cannot be decoded as an image: it is HTML"):
        next(record_iterator(mx, tmp_path, data_shape=(3, 2, 2)))


def test_a_header_cannot_claim_more_labels_than_there_are():
    with pytest.raises(mx.MXNetError, match="too short"):
        mx.recordio.unpack(struct.pack("<IfQQ", 2**31, 0, 0, 0))


def test_a_packed_image_has_blue_first():
    record = mx.recordio.pack_img((0, 3, 1, 0), pixels(0), img_fmt=".png")
    header, image = mx.recordio.unpack_img(record)
    assert header == (0, 3, 1, 0)
    np.testing.assert_array_equal(image, pixels(0))
    np.testing.assert_array_equal(mx.image.imdecode(mx.recordio.unpack(record)[1]).asnumpy(), pixels(0)[..., ::-1])


def test_a_pickled_reader_opens_its_file_again(folder):
    reader = mx.recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "r")
    assert pickle.loads(pickle.dumps(reader)).read_idx(3) == reader.read_idx(3)


def test_a_seed_fixes_the_augmented_batches_on_any_number_of_threads(folder):
    def batches(**settings):
        return [batch.data[0].asnumpy().tolist() for batch in record_iterator(mx, folder, **RANDOM, **settings)]

    assert batches(seed=1, preprocess_threads=1) == batches(seed=1, preprocess_threads=3) != batches(seed=2)


def test_a_missing_mean_image_is_computed(folder):
    iterator = record_iterator(mx, folder, data_shape=(3, 2, 2), mean_img=folder / "mean.bin")
    images = np.concatenate([batch.data[0].asnumpy() for batch in iterator])[:COUNT]
    np.testing.assert_allclose(images.mean(0), 0, atol=1e-4)
    assert mx.nd.load(str(folder / "mean.bin"))["mean_img"].shape == (3, 2, 2)


def test_an_unknown_setting_warns(folder):
    with pytest.warns(UserWarning, match="has no setting random_mirror"):
        record_iterator(mx, folder, data_shape=(3, 2, 2), random_mirror=True)


def test_mnist_is_read_from_local_files(folder):
    image, label = mx.gluon.data.vision.MNIST(folder)[1]
    assert (image.asnumpy().tolist(), label, label.dtype) == ([[[6], [7], [8]], [[9], [10], [11]]], 1, np.int32)
    with pytest.raises(mx.MXNetError, match=r"t10k-images-idx3-ubyte is not in .* downloads nothing"):
        mx.gluon.data.vision.FashionMNIST(folder, train=False)


def test_cifar_is_read_from_local_files(tmp_path):
    planes = bytes([1] * 1024 + [2] * 1024 + [3] * 1024)
    (tmp_path / "test.bin").write_bytes(bytes([4, 77]) + planes)
    (tmp_path / "test_batch.bin").write_bytes(bytes([9]) + planes[:-1])
    image, label = mx.gluon.data.vision.CIFAR100(tmp_path, fine_label=True, train=False)[0]
    assert (image.shape, image.asnumpy()[5, 6].tolist(), label) == ((32, 32, 3), [1, 2, 3], 77)
    with pytest.raises(mx.MXNetError, match=r"test_batch\.bin is truncated"):
        mx.gluon.data.vision.CIFAR10(tmp_path, train=False)


def test_hybridized_transforms_give_the_same_image():
    transforms = mx.gluon.data.vision.transforms
    steps = transforms.Compose([transforms.Resize(5, True), transforms.ToTensor(), transforms.Normalize(0.5, 2)])
    image = mx.nd.array(pixels(0), dtype="uint8")
    expected = steps(image).asnumpy()
    with warnings.catch_warnings(action="ignore"):  # Gluon may advise a HybridSequential.
        steps.hybridize()
    np.testing.assert_allclose(steps(image).asnumpy(), expected, atol=1e-6)
