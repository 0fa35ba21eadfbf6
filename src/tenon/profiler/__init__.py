"""Times operators and kernels, eager, backward and compiled, for a table or for a trace that Perfetto opens."""

from tenon.profiler.events import EventList, FunctionEvent, FunctionEventAvg
from tenon.profiler.profiling import (
    ProfilerActivity,
    profile,
    record_function,
    supported_activities,
    tensorboard_trace_handler,
)
from tenon.profiler.schedules import ProfilerAction, schedule

__all__ = [
    "EventList",
    "FunctionEvent",
    "FunctionEventAvg",
    "ProfilerAction",
    "ProfilerActivity",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]
