"""What each rank checks of MXNet's synchronous store, and of training through it."""

import numpy as np

from tenon import mx

DATA = np.random.default_rng(0).standard_normal((24, 3)).astype(np.float32)
SETTINGS = {"learning_rate": 0.1, "momentum": 0.9}


def check_the_store(rank, size):
    store, out = mx.kv.create("dist_sync"), mx.nd.zeros(2)
    assert (store.type, store.rank, store.num_workers) == ("dist_sync", rank, size)
    store.init("w", mx.nd.ones(2) * (rank + 5))
    store.pull("w", out)
    assert out.asnumpy().tolist() == [5, 5]
    store.pushpull("w", [pushed := mx.nd.ones(2), mx.nd.ones(2)], out)
    assert out.asnumpy().tolist() == [2 * size] * 2 and pushed.asnumpy().tolist() == [1, 1]
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.5))
    store.pushpull("w", pushed, out)
    assert out.asnumpy().tolist() == [1.5 * size] * 2


def check_gluon_training(rank, size):
    def trained(data, kvstore):
        net = mx.gluon.nn.Dense(2)
        net.initialize(mx.init.Constant(0.5))
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", SETTINGS, kvstore=kvstore)
        for _ in range(2):
            with mx.autograd.record():
                loss = (net(mx.nd.array(data)) - 1) ** 2
            loss.backward()
            trainer.step(len(DATA))
        return net.weight.data().asnumpy()

    np.testing.assert_allclose(trained(DATA[rank::size], "dist_sync"), trained(DATA, "local"), rtol=1e-4)


def check_module_training(rank, size):
    def trained(data, kvstore, start):
        net = mx.sym.LinearRegressionOutput(
            mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, name="fc"), name="y"
        )
        module = mx.mod.Module(net, label_names=["y_label"])
        batches = mx.io.NDArrayIter(data, data.sum(1, keepdims=True), len(data), label_name="y_label")
        options = {"optimizer_params": SETTINGS, "initializer": mx.init.Constant(start), "eval_metric": "mse"}
        module.fit(batches, kvstore=kvstore, num_epoch=2, **options)
        return module.get_params()[0]["fc_weight"].asnumpy()

    np.testing.assert_allclose(trained(DATA[rank::size], "dist_sync", rank), trained(DATA, "local", 0), rtol=1e-4)
