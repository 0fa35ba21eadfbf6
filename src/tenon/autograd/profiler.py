"""`autograd.profiler`: the older path to `tenon.profiler`."""

from tenon.profiler import profile, record_function
from tenon.profiler.events import EventList, FunctionEvent, FunctionEventAvg

__all__ = ["EventList", "FunctionEvent", "FunctionEventAvg", "profile", "record_function"]
