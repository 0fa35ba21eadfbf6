"""`tenon.profiler` and `mx.profiler`: what is recorded, how it nests, and what is left when they stop."""

import gzip
import json
import threading

import pytest

import tenon
import tenon.mx as mx
from tenon.core import detours, dispatch
from tenon.kernels.executable import Executable
from tenon.profiler import ProfilerAction, profile, record_function, schedule, tensorboard_trace_handler


def counts(prof, category):
    return {total.key: total.count for total in prof.key_averages() if total.category == category}


def test_operators_backward_steps_and_their_kernels():
    layer, x = tenon.nn.Linear(4, 3), tenon.ones(2, 4)
    with profile(record_shapes=True, with_flops=True, profile_memory=True, with_stack=True) as prof:
        with record_function("forward"):
            y = layer(x).relu() * 2
        y.backward(x[:, :3])
    forward = prof.events()[0]
    assert [child.name for child in forward.cpu_children] == ["aten::linear", "aten::relu", "aten::mul"]
    linear = forward.cpu_children[0]
    assert [(x.name, x.flops, x.cpu_memory_usage) for x in linear.cpu_children] == [
        ("Linear [NumPy]", 2 * 2 * 4 * 3, 24),
        ("add [NumPy]", 0, 24),
    ]
    assert linear.input_shapes == [[2, 4], [3, 4], [3]]
    assert linear.stack[0].startswith(__file__)
    assert counts(prof, "backward") == dict.fromkeys(
        ("MulBackward", "ReluBackward", "AddBackward", "LinearBackward"), 1
    )
    outermost = sum(event.cpu_time_total for event in prof.events() if event.cpu_parent is None)
    assert prof.key_averages().self_cpu_time_total == pytest.approx(outermost)
    by_operator, by_kernel = prof.table().split("By kernel")
    assert "aten::linear" in by_operator and "Linear [NumPy]" in by_kernel and "[NumPy]" not in by_operator
    assert len(prof.key_averages().table(sort_by="count", row_limit=2).splitlines()) == 7


def test_a_compiled_function_shows_its_fused_steps_and_has_its_effect_once():
    total = tenon.zeros(8)

    @tenon.compile(fullgraph=True)
    def accumulate(x):
        with record_function("fused away"):
            total.add_(x.exp())

    with profile() as prof:
        for _ in range(3):
            accumulate(tenon.zeros(8))
    assert total.tolist() == [3] * 8
    assert counts(prof, "user_annotation") == {"CompiledFunction": 3}
    assert counts(prof, "kernel")["exp + add [compiled]"] == 3


def test_nothing_stays_switched_on_even_after_an_error():
    reasons = set(detours.reasons)
    with pytest.raises(tenon.ShapeError, match="mm: "), profile() as prof:
        with pytest.raises(RuntimeError, match="only one at a time"), profile():
            pass
        tenon.ones(2, 3).mm(tenon.ones(2, 3))
    recorded = len(prof.events())
    tenon.ones(2, 3) + 1
    assert len(prof.events()) == recorded > 0
    assert (detours.reasons <= reasons, Executable.observer, dispatch._plans is dispatch._all_plans) == (
        True,
        None,
        True,
    )


def test_the_trace_nests_on_each_thread_and_keeps_names_as_text(tmp_path):
    name = '"><script>\n\\'
    work = record_function(name)(lambda: tenon.ones(2).exp())
    with profile() as prof:
        work()
        (other := threading.Thread(target=work)).start()
        other.join()
    prof.export_chrome_trace(path := tmp_path / "trace.json.gz")
    spans = [each for each in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"] if each["ph"] == "X"]
    outer = {span["tid"]: span for span in spans if span["name"] == name}
    assert len(outer) == 2
    for span in spans:
        around = outer[span["tid"]]
        assert around["ts"] <= span["ts"] <= span["ts"] + span["dur"] <= around["ts"] + around["dur"]
    assert '"><script>\\n\\' in prof.table()


def test_a_schedule_records_only_its_active_steps(tmp_path):
    plan, cycles = schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1), []
    assert [plan(step).value for step in range(10)] == [0, 0, 1, 2, 3, 0, 1, 2, 3, ProfilerAction.NONE.value]

    def ready(prof):
        cycles.append((list(counts(prof, "user_annotation")), counts(prof, "operator")))
        tensorboard_trace_handler(tmp_path)(prof)

    with profile(schedule=plan, on_trace_ready=ready) as prof:
        for _ in range(12):
            tenon.ones(1)
            prof.step()
    assert cycles == [([f"ProfilerStep#{n}", f"ProfilerStep#{n + 1}"], {"aten::ones": 2}) for n in (3, 7)]
    assert len(list(tmp_path.iterdir())) == 2


def test_mxnets_spelling(tmp_path):
    x, domain = mx.nd.ones((2, 2)), mx.profiler.Domain("mine")
    mx.profiler.set_config(profile_all=True, aggregate_stats=True, filename=tmp_path / "profile.json")
    mx.profiler.set_state("run")
    (task := domain.new_task("task")).start()
    mx.nd.dot(x, x)
    task.stop()
    counter = domain.new_counter("seen", 1)
    counter += 2
    mx.profiler.pause()
    mx.nd.dot(x, x)
    mx.profiler.resume()
    mx.nd.dot(x, x)
    mx.profiler.dump()
    assert "dot " in mx.profiler.dumps()
    times = json.loads(mx.profiler.dumps(reset=True, format="json"))["Time"]
    assert (times["operator"]["dot"]["Count"], times["mine"]["task"]["Count"]) == (2, 1)
    assert "dot" not in mx.profiler.dumps()
    events = json.loads((tmp_path / "profile.json").read_text())["traceEvents"]
    assert [each["args"] for each in events if each["ph"] == "C"] == [{"seen": 1}, {"seen": 3}]
