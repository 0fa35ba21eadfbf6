"""Metrics, callbacks and the key-value store."""

import contextlib
import io
import logging
import re

import mxnet as mx
import numpy as np


def batches(classes):
    random = np.random.RandomState(classes)
    for size in (7, 5, 9):
        scores = random.dirichlet(np.ones(classes), size)
        yield mx.nd.array(random.randint(classes, size=size)), mx.nd.array(scores)


def readings(metric, pairs):
    found = [metric.get()]
    for number, (label, pred) in enumerate(pairs):
        metric.update([label], [pred])
        found.append(metric.get_name_value())
        if number == 0:
            metric.reset_local()
    return [*found, metric.get_global_name_value()]


def classification():
    create = mx.metric.create
    many = [create(name) for name in ("acc", "ce", "nll_loss", "pcc", "loss", ["acc", "torch"])]
    many += [create("top_k_accuracy", top_k=2), mx.metric.Perplexity(1), mx.metric.Perplexity(None)]
    two = [create(name, average=average) for name in ("f1", "mcc") for average in ("macro", "micro")]
    return [readings(metric, batches(4)) for metric in many], [readings(metric, batches(2)) for metric in two]


def regression():
    pairs = [(label + pred[:, 1], pred[:, 0]) for label, pred in batches(3)]
    made = [mx.metric.create(name) for name in ("mae", "mse", "rmse", "pearsonr")]
    made += [mx.metric.np(lambda label, pred: float(pred.max())), mx.metric.create(lambda x, y: (x.sum(), y.size))]
    pooled = mx.metric.PearsonCorrelation(average="micro")
    for label, pred in pairs:
        pooled.update([label], [pred])
    return [readings(metric, pairs) for metric in made], pooled.get()


def own_metric_and_names():
    class Largest(mx.metric.EvalMetric):
        def update(self, labels, preds):
            self.sum_metric += preds[0].max().asscalar()
            self.num_inst += 1

    both = mx.metric.CompositeEvalMetric([mx.metric.Accuracy(output_names=["b"], label_names=["y"]), Largest("top")])
    for label, pred in batches(3):
        both.update_dict({"x": label * 0, "y": label}, {"a": -pred, "b": pred})
    lone = mx.metric.Accuracy(axis=-1)
    lone.update(label, pred)
    return both.get(), both.get_global(), lone.get(), mx.metric.create(**lone.get_config()).get_config()


def log_lines():
    handler, logger = logging.StreamHandler(io.StringIO()), logging.getLogger()
    metric, level = mx.metric.Accuracy(), logger.level
    callbacks = [mx.callback.log_train_metric(2), mx.callback.Speedometer(4, 2), mx.callback.ProgressBar(3, 6)]
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        for epoch in range(2):
            for nbatch, (label, pred) in enumerate(batches(2)):
                metric.update([label], [pred])
                for callback in (mx.callback.LogValidationMetricsCallback(), *callbacks):
                    callback(mx.model.BatchEndParam(epoch, nbatch, metric, None))
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return re.sub(r"Speed: \S+", "Speed:", handler.stream.getvalue()).split("\n")


def store():
    kv, out = mx.kv.create("local"), [mx.nd.zeros(2), mx.nd.zeros(2)]
    kv.init([3, 5], [mx.nd.ones(2), mx.nd.ones(2) * 2])
    kv.push(3, [mx.nd.array([1, 2]), mx.nd.array([3, 4])])
    kv.pull([3, 5], out=out)
    found = [[x.asnumpy() for x in out]]
    kv.set_optimizer(mx.optimizer.SGD(momentum=0.5, learning_rate=0.1))
    for _ in range(2):
        kv.pushpull(5, [mx.nd.array([1, 2])] * 2, out=out)
    return found, out, kv.type, kv.rank, kv.num_workers


def summary():
    first = mx.sym.Convolution(mx.sym.var("data"), num_filter=4, kernel=(3, 3), name="a_name_too_long_for_its_column")
    net = mx.sym.FullyConnected(mx.sym.BatchNorm(first) + first, num_hidden=3)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        mx.viz.print_summary(mx.sym.SoftmaxOutput(mx.sym.Flatten(net)), {"data": (1, 2, 3, 3)}, line_length=70)
    return printed.getvalue().split("\n")


SCENARIOS = [classification, regression, own_metric_and_names, log_lines, store, summary]
