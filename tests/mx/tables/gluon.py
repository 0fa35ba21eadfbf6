from tests.mx.cases import Case, normal

CASES = [Case("_internal._rnn_param_concat", "vectors", normal(4), normal(2), normal(3), dim=0)]
