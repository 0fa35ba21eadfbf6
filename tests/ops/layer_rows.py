"""Table rows for layers that hold only settings."""

from tests.ops.cases import Case


def layer(name, inputs, *settings):
    """A row that builds `nn.<name>(*settings)`, and returns its result on `inputs` and its `repr`."""

    def call(library, inputs, *settings):
        module = getattr(library.nn, name)(*settings)
        result = module(*inputs)
        return *(result if isinstance(result, tuple) else [result]), repr(module)

    return Case(f"nn.{name}", "as a layer", inputs, *settings).through(call)
