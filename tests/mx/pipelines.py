"""Uses of the iterators, image functions and data sets, each of which gives arrays. Both libraries run them.

To record MXNet's answers, run `python -m tests.mx.pipelines` with a Python 3.8 that has it.
"""

import gzip
import random
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np

EXPECTED = Path(__file__).parent / "expected" / "pipelines.npz"
PIPELINES = {}
COUNT = 7


def pipeline(function):
    PIPELINES[function.__name__] = function
    return function


def pixels(number):
    return np.random.RandomState(number).randint(0, 256, (8 + number % 3, 11 - number % 4, 3)).astype(np.uint8)


def png(image):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    head = struct.pack(">IIBBBBB", image.shape[1], image.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in image), 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def write_files(mx, folder):
    """Write seven images as files, as records and as a list, with a CSV table and a small MNIST."""
    records = mx.recordio.MXIndexedRecordIO(str(folder / "a.idx"), str(folder / "a.rec"), "w")
    for n in range(COUNT):
        (folder / "classes" / f"c{n % 2}").mkdir(parents=True, exist_ok=True)
        (folder / "classes" / f"c{n % 2}" / f"{n}.png").write_bytes(png(pixels(n)))
        records.write_idx(n, mx.recordio.pack(mx.recordio.IRHeader(0, n / 2, n, 0), png(pixels(n))))
    records.close()
    (folder / "a.lst").write_text("".join(f"{n}\t{n * 2}\t{n}.5\tc{n % 2}/{n}.png\n" for n in range(COUNT)))
    np.savetxt(folder / "x.csv", np.arange(COUNT * 4).reshape(COUNT, 4) / 4, "%g", ",")
    np.savetxt(folder / "y.csv", np.arange(COUNT), "%d")
    (folder / "images").write_bytes(struct.pack(">4I", 0x803, COUNT, 2, 3) + bytes(range(COUNT * 6)))
    (folder / "labels").write_bytes(struct.pack(">2I", 0x801, COUNT) + bytes(range(COUNT)))
    for name, kind in (("images", 3), ("labels", 1)):
        (folder / f"train-{name}-idx{kind}-ubyte.gz").write_bytes(gzip.compress((folder / name).read_bytes()))


def passes(iterator, count=2):
    """Yield what an iterator says of itself, and then every batch of `count` passes."""
    for name, shape in [*iterator.provide_data, *iterator.provide_label]:
        yield np.array([*name.encode(), *shape])
    for _ in range(count):
        for batch in iterator:
            yield from [*batch.data, *batch.label, batch.pad]
        iterator.reset()


@pipeline
def arrays(mx, folder):
    data = {"b": np.arange(COUNT), "a": mx.nd.arange(COUNT * 2, dtype="int32").reshape(COUNT, 2)}
    for handle in ("pad", "discard", "roll_over"):
        yield from passes(mx.io.NDArrayIter(data, [np.arange(COUNT)] * 2, 3, True, handle), 3)
    yield from passes(mx.io.NDArrayIter(np.arange(2), None, 5))


@pipeline
def wrapped_iterators(mx, folder):
    def source():
        return mx.io.NDArrayIter(np.arange(COUNT), -np.arange(COUNT), 3)

    yield from passes(mx.io.ResizeIter(source(), 4))
    yield from passes(mx.io.ResizeIter(source(), 2, reset_internal=False))
    renames = [{"data": "left"}, {"data": "right"}], [{"softmax_label": "one"}, {"softmax_label": "two"}]
    yield from passes(mx.io.PrefetchingIter([source(), source()], *renames))


@pipeline
def tables(mx, folder):
    x, y = str(folder / "x.csv"), str(folder / "y.csv")
    yield from passes(mx.io.CSVIter(data_csv=x, data_shape=(2, 2), label_csv=y, batch_size=3), 3)
    yield from passes(mx.io.CSVIter(data_csv=y, data_shape=1, batch_size=COUNT, dtype="int32", data_name="n"))


@pipeline
def mnist(mx, folder):
    files = {"image": str(folder / "images"), "label": str(folder / "labels"), "shuffle": False, "silent": True}
    yield from passes(mx.io.MNISTIter(**files, batch_size=3))
    yield from passes(mx.io.MNISTIter(**files, batch_size=2, flat=True, num_parts=2, part_index=1))


@pipeline
def record_bytes(mx, folder):
    magic = struct.pack("<I", 0xCED7230A)
    payloads = [b"odd", magic, b"abcd" + magic * 2 + b"e", b"x" + magic]
    payloads.append(mx.recordio.pack(mx.recordio.IRHeader(0, [1.5, 2], 3, 4), b"two labels"))
    writer = mx.recordio.MXRecordIO(str(folder / "b.rec"), "w")
    for payload in payloads:
        writer.write(payload)
    writer.close()
    reader = mx.recordio.MXRecordIO(str(folder / "b.rec"), "r")
    assert list(iter(reader.read, None)) == payloads
    yield from (np.frombuffer((folder / name).read_bytes(), np.uint8) for name in ("b.rec", "a.rec", "a.idx"))
    yield from mx.recordio.unpack(payloads[-1])[0]


def record_iterator(mx, folder, **settings):
    return mx.io.ImageRecordIter(path_imgrec=str(folder / "a.rec"), batch_size=3, verbose=False, **settings)


@pipeline
def warped_records(mx, folder):
    for settings in ({"rotate": 30}, {"min_random_scale": 0.75, "max_random_scale": 0.75}):
        yield from passes(record_iterator(mx, folder, data_shape=(3, 3, 3), **settings), 1)


@pipeline
def image_records(mx, folder):
    yield from passes(
        record_iterator(mx, folder, data_shape=(3, 2, 3), mean_r=10, mean_g=20, mean_b=30, std_g=2, scale=0.5)
    )
    for settings in (
        {"data_shape": (3, 3, 2), "resize": 5, "mirror": True},
        {"data_shape": (1, 2, 2), "path_imglist": str(folder / "a.lst"), "label_width": 2},
        {"data_shape": (3, 12, 2), "pad": 1, "fill_value": 7},
        {"data_shape": (3, 2, 2), "min_crop_size": 4, "max_crop_size": 4, "inter_method": 3},
    ):
        yield from passes(record_iterator(mx, folder, **settings), 1)


@pipeline
def crops(mx, folder):
    image = mx.image.imread(str(folder / "classes" / "c0" / "0.png")).astype("float32")
    yield mx.image.resize_short(image, 3, 9)
    yield mx.image.fixed_crop(image, 1, 2, 3, 2, (4, 4), 9)
    yield mx.image.copyMakeBorder(image[:1, :2], 1, 0, 0, 1, type=1)
    yield mx.image.scale_down((640, 480), (720, 120))
    yield from mx.image.center_crop(image, (2, 9))
    yield from mx.image.random_crop(image, (3, 2))
    for _ in range(4):
        yield from mx.image.random_size_crop(image, (2, 2), 0.3, (0.5, 2), interp=1)


@pipeline
def rotations(mx, folder):
    image = mx.nd.array(pixels(0)[:4, :6, :1].transpose(2, 0, 1))
    yield mx.image.imrotate(image, 30)
    yield mx.image.imrotate(image, -100, zoom_out=True)
    yield mx.image.imrotate(mx.nd.stack(image, image), mx.nd.array([20, 75]), zoom_in=True)


@pipeline
def augmenters(mx, folder):
    reaches = dict.fromkeys(("brightness", "contrast", "saturation", "hue", "pca_noise", "rand_gray"), 0.4)
    steps = mx.image.CreateAugmenter((3, 2, 3), 6, True, True, True, True, True, **reaches, inter_method=0)
    for n in range(COUNT):
        yield mx.image.SequentialAug(steps)(mx.nd.array(pixels(n), dtype="uint8"))
    yield mx.image.ForceResizeAug((2, 3))(mx.nd.array(pixels(0)))
    yield [*"".join(step.dumps() for step in steps[:4]).encode()]


@pipeline
def image_iterator(mx, folder):
    records = {"path_imgrec": str(folder / "a.rec"), "path_imgidx": str(folder / "a.idx")}
    yield from passes(mx.image.ImageIter(3, (3, 2, 2), **records, last_batch_handle="discard", shuffle=True))
    listed = {"path_imglist": str(folder / "a.lst"), "path_root": str(folder / "classes")}
    yield from passes(mx.image.ImageIter(3, (3, 2, 1), label_width=2, **listed), 1)
    rows = [[4, "c0/0.png"], [5, "c1/1.png"]]
    yield from passes(mx.image.ImageIter(2, (3, 1, 2), imglist=rows, path_root=listed["path_root"], dtype="int32"))


@pipeline
def loaders(mx, folder):
    data = mx.gluon.data
    dataset = data.ArrayDataset(mx.nd.arange(COUNT * 2).reshape(COUNT, 2), mx.nd.arange(COUNT), list(range(COUNT)))
    for last, workers in (("keep", 0), ("discard", 2), ("rollover", 0)):
        loader = data.DataLoader(dataset, 3, shuffle=True, last_batch=last, num_workers=workers, thread_pool=True)
        for _ in range(2):
            yield len(loader)
            yield from (part for batch in loader for part in batch)
    numbers = data.SimpleDataset(list(range(COUNT)))
    parts = numbers.shard(3, 0), numbers.shard(3, 2), numbers.take(2), numbers.filter(lambda n: n % 3)
    for part in (*parts, numbers.sample(data.SequentialSampler(2, 4)), numbers.transform_first(float, lazy=False)):
        yield [part[n] for n in range(len(part))]


@pipeline
def image_datasets(mx, folder):
    vision = mx.gluon.data.vision
    t = vision.transforms
    steps = [t.Resize(7, True, 0), t.CropResize(1, 0, 5, 6, (6, 5), 0), t.CenterCrop(4), t.Cast("float32")]
    steps += [t.RandomResizedCrop(2), t.ToTensor(), t.Normalize(0.5, (1, 2, 3)), t.RandomApply(t.Rotate(20))]
    for dataset in (
        vision.ImageFolderDataset(str(folder / "classes")),
        vision.ImageRecordDataset(str(folder / "a.rec")),
    ):
        for batch in mx.gluon.data.DataLoader(dataset.transform_first(t.Compose(list(steps))), 4):
            yield from batch


def run(mx, name, folder):
    """Return what a pipeline gives, as NumPy arrays."""
    write_files(mx, folder)
    random.seed(0)
    np.random.seed(0)
    return [x.asnumpy() if hasattr(x, "asnumpy") else np.array(x) for x in PIPELINES[name](mx, folder)]


def layout(results):
    return " ".join(f"{x.dtype}{list(x.shape)}" for x in results)


def values(results):
    return np.concatenate([x.ravel() for x in results]).astype(np.float32)


if __name__ == "__main__":
    import mxnet

    recorded = {}
    for title in PIPELINES:
        with tempfile.TemporaryDirectory() as scratch:
            given = run(mxnet, title, Path(scratch))
        recorded.update({title: values(given), f"{title} layout": layout(given)})
    np.savez_compressed(EXPECTED, **recorded)
