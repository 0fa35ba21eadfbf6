"""`gluon.rnn`: layers that take whole sequences, and cells that take one step."""

from tenon.mx.gluon.rnn.cells import GRUCell, LSTMCell, RNNCell
from tenon.mx.gluon.rnn.combined import (
    BidirectionalCell,
    DropoutCell,
    HybridSequentialRNNCell,
    ModifierCell,
    ResidualCell,
    SequentialRNNCell,
    ZoneoutCell,
)
from tenon.mx.gluon.rnn.layers import GRU, LSTM, RNN
from tenon.mx.gluon.rnn.stepping import HybridRecurrentCell, RecurrentCell

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BidirectionalCell",
    "DropoutCell",
    "GRUCell",
    "HybridRecurrentCell",
    "HybridSequentialRNNCell",
    "LSTMCell",
    "ModifierCell",
    "RNNCell",
    "RecurrentCell",
    "ResidualCell",
    "SequentialRNNCell",
    "ZoneoutCell",
]
