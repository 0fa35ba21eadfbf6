import gc
import time

import tenon


def test_a_garbage_collection_is_not_taken_for_the_functions_code():
    def callback(phase, info):
        time.perf_counter()

    thresholds = gc.get_threshold()
    gc.callbacks.append(callback)
    gc.set_threshold(1)
    try:
        assert tenon.compile(lambda x: x * 2, fullgraph=True)(tenon.ones(1)).item() == 2
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(callback)
    assert gc.isenabled()
