"""Fine-tunes a single-shot detector on a saved backbone, whose first block stays frozen."""

import argparse
import os
import tempfile

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon, init, nd
from mxnet.gluon import nn
from mxnet.gluon.data.vision import transforms

parser = argparse.ArgumentParser()
parser.add_argument("--compile", action="store_true")
args = parser.parse_args()
rng = np.random.RandomState(4)
ctx = [mx.gpu(i) for i in range(mx.context.num_gpus())] or [mx.cpu()]
CLASSES, SIZES, RATIOS = 2, [[0.3, 0.42], [0.6, 0.75]], [1, 2]
ANCHORS = len(SIZES[0]) + len(RATIOS) - 1


@init.register
class FromNumpy(init.Initializer):
    def _init_weight(self, name, array):
        array[:] = rng.normal(0, 0.2, array.shape)


def backbone():
    net = nn.HybridSequential(prefix="backbone_")
    with net.name_scope():
        for channels, is_frozen in ((4, True), (6, False)):
            block = nn.HybridSequential()
            block.add(nn.Conv2D(channels, 3, padding=1, use_bias=False), nn.BatchNorm(use_global_stats=is_frozen))
            block.add(nn.Activation("relu"), nn.MaxPool2D(2, ceil_mode=True))
            net.add(block)
        net.add(nn.GlobalAvgPool2D(), nn.Dense(5))
    return net


class Detector(gluon.HybridBlock):
    def __init__(self, features, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = features
            self.scale = self.params.get("scale", shape=(1, 6, 1, 1), init=init.Constant(2), wd_mult=0.1)
            self.extra = nn.Conv2D(6, 3, strides=2, padding=1, activation="relu")
            self.classes, self.boxes = nn.HybridSequential(), nn.HybridSequential()
            for _ in SIZES:
                self.classes.add(nn.Conv2D(ANCHORS * (CLASSES + 1), 3, padding=1))
                self.boxes.add(nn.Conv2D(ANCHORS * 4, 3, padding=1))

    def hybrid_forward(self, F, x, scale):
        x = self.features(x)
        maps = [F.broadcast_mul(F.L2Normalization(x, mode="channel"), scale), self.extra(x)]
        anchors = [F.contrib.MultiBoxPrior(m, sizes=SIZES[i], ratios=RATIOS, clip=True) for i, m in enumerate(maps)]
        classes = [F.flatten(F.transpose(self.classes[i](m), (0, 2, 3, 1))) for i, m in enumerate(maps)]
        boxes = [self.boxes[i](m).transpose((0, 2, 3, 1)).flatten() for i, m in enumerate(maps)]
        return F.concat(*anchors, dim=1), F.concat(*classes, dim=1).reshape((0, -1, CLASSES + 1)), F.concat(*boxes)


class FocalLoss(gluon.loss.Loss):
    def __init__(self, gamma=2, **kwargs):
        super().__init__(None, 0, **kwargs)
        self._gamma = gamma

    def hybrid_forward(self, F, output, label):
        p = F.pick(F.softmax(output), F.maximum(label, 0), axis=-1)
        loss = F.where(label >= 0, -((1 - p) ** self._gamma) * F.log(p + 1e-12), F.zeros_like(p))
        return F.mean(loss, axis=self._batch_axis, exclude=True)


def scene():
    image, label = rng.randint(0, 60, (16, 16, 3)).astype("uint8"), -np.ones((2, 5), "float32")
    for row in label[: rng.randint(1, 3)]:
        corner, size, kind = rng.uniform(0, 0.45, 2), rng.uniform(0.3, 0.55, 2), rng.randint(CLASSES)
        row[:] = [kind, *corner, *(corner + size)]
        left, top, right, bottom = (row[1:] * 16).astype(int)
        image[top:bottom, left:right, kind] = 250
    return nd.array(image, dtype="uint8"), label


folder = tempfile.TemporaryDirectory()
pretrained = backbone()
pretrained.initialize(FromNumpy())
pretrained(nd.ones((1, 3, 16, 16)))
pretrained.save_parameters(os.path.join(folder.name, "backbone.params"))
features = backbone()
features.load_parameters(os.path.join(folder.name, "backbone.params"), ctx=ctx)
features[0].collect_params().setattr("grad_req", "null")
features[1].collect_params(".*weight|.*gamma").setattr("lr_mult", 0.1)

net = Detector(features[:2], prefix="ssd_")
net.collect_params("ssd_.*").initialize(FromNumpy(), ctx=ctx)
net.collect_params().reset_ctx(ctx)
focal, huber = FocalLoss(), gluon.loss.HuberLoss(rho=0.5)
if args.compile:
    net.hybridize(static_alloc=True, static_shape=True)
    focal.hybridize()

prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.2, 0.2, 0.1), (0.3, 0.3, 0.2))])
dataset = gluon.data.SimpleDataset([scene() for _ in range(9)]).transform_first(prepare)
loader = gluon.data.DataLoader(dataset, batch_size=4, last_batch="discard")
schedule = mx.lr_scheduler.MultiFactorScheduler([4], 0.5, base_lr=0.2, warmup_steps=2, warmup_begin_lr=0.05)
settings = {"learning_rate": 0.2, "wd": 5e-4, "momentum": 0.9, "lr_scheduler": schedule}
trainer = gluon.Trainer(net.collect_params(), "sgd", settings)
metrics = [mx.metric.Loss("focal"), mx.metric.MAE("boxes"), mx.metric.Accuracy(axis=-1)]

for epoch in range(3):
    for metric in metrics:
        metric.reset()
    for batch in loader:
        (x,), (y,) = (gluon.utils.split_and_load(each, ctx_list=ctx, batch_axis=0) for each in batch)
        with autograd.record():
            anchors, classes, boxes = net(x)
            with autograd.pause():
                offsets, mask, kinds = nd.contrib.MultiBoxTarget(
                    anchors, y, classes.transpose((0, 2, 1)), negative_mining_ratio=3
                )
            class_loss = focal(classes, kinds)
            autograd.backward([class_loss + 5 * huber(boxes * mask, offsets * mask)])
        gradients = [p.grad(ctx[0]) for p in net.collect_params().values() if p.grad_req != "null"]
        norm = gluon.utils.clip_global_norm(gradients, 2.0)
        trainer.step(x.shape[0])
        metrics[0].update(0, [class_loss])
        metrics[1].update([offsets], [boxes * mask])
        metrics[2].update([kinds], [classes])
    scores = " ".join("{} {:.5f}".format(*metric.get()) for metric in metrics)
    print(f"epoch {epoch} {scores} norm {norm:.5f} lr {trainer.learning_rate:.3f}")
    trainer.save_states(os.path.join(folder.name, "trainer.states"))
    trainer.load_states(os.path.join(folder.name, "trainer.states"))

nd.waitall()
net.hybridize()
image, truth = dataset[8]
net(image.expand_dims(0))
prefix = os.path.join(folder.name, "ssd")
net.export(prefix, epoch=3)
deployed = gluon.SymbolBlock.imports(prefix + "-symbol.json", ["data"], prefix + "-0003.params", ctx=ctx[0])
anchors, classes, boxes = deployed(image.expand_dims(axis=0).as_in_context(ctx[0]))
found = nd.contrib.MultiBoxDetection(classes.softmax().transpose((0, 2, 1)), boxes, anchors, nms_threshold=0.45)
found = nd.contrib.box_nms(found, overlap_thresh=0.3, valid_thresh=0.01, id_index=0, force_suppress=True)[0]
best = found[[i for i, row in enumerate(found) if row[0].asscalar() != -1][:3]]
overlaps = nd.contrib.box_iou(best[:, 2:], nd.array(truth[:1, 1:]))
for row in nd.concat(best, overlaps, dim=1).asnumpy():
    print(*(f"{each:.4f}" for each in row))
print(sorted(mx.model.load_checkpoint(prefix, 3)[2]))
folder.cleanup()
