"""The ways in which PyTorch turns a function into a program."""

import torch
from torch.fx.experimental.proxy_tensor import make_fx


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def gradient(model, x):
    """Of the sum of the result's squares."""
    x = x if x.requires_grad else x.clone().requires_grad_()
    return torch.autograd.grad(model(x).square().sum(), x)[0]


def export(model, x):
    """For any number of rows."""
    return torch.export.export(Module(model), (x,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))


def compiled(model, backend="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(model, backend=backend, fullgraph=True, **options)


RECORDERS = {
    "jit": lambda model, x: torch.jit.trace(model, x),
    "make_fx": lambda model, x: make_fx(model)(x),
    "symbolic_make_fx": lambda model, x: make_fx(model, tracing_mode="symbolic")(x),
    "export": lambda model, x: export(model, x).module(),
    "decomposed_export": lambda model, x: export(model, x).run_decompositions().module(),
    "dynamo": lambda model, x: compiled(model, "eager"),
    "aot_eager": lambda model, x: compiled(model, dynamic=True),
}
