"""A PyTorch model as an ONNX model.

PyTorch's exporter cannot translate an operator that writes to its arguments. So each call that is ours to translate
becomes one of a pure stand-in, followed by copies into what it wrote. The exporter deals with all the rest, and the
stand-ins' nodes are then replaced in its result.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import onnx
import onnx_ir as ir
import onnxscript
import torch
from onnxscript import optimizer
from torch.export.graph_signature import OutputKind, OutputSpec, TensorArgument
from torch.fx.experimental import _config as fx_config
from torch.utils import _pytree as pytree

from atb_py._native import core
from atb_py._operation import Operation
from atb_py.onnx._bfloat16 import compute_in_float32
from atb_py.onnx._builder import OPSET, Builder
from atb_py.onnx._errors import ExportError
from atb_py.onnx._names import unique
from atb_py.onnx._torch_call import TorchCall, is_composite, is_ours_to_translate
from atb_py.onnx._torch_guards import SizeConditions, recording_branches, refuse_negative_indices
from atb_py.onnx._torch_tails import DECOMPOSITIONS
from atb_py.onnx._translator import Translator

_DOMAIN = "atb_py.export"
_calls: dict[int, TorchCall] = {}  # Those of the exports that are under way.
_numbers = itertools.count()

_library: Any = torch.library.Library("atb_py_export", "DEF")  # type: ignore[no-untyped-call]
_library.define("stand_in(Tensor[] inputs, int number) -> Tensor[]")
_Schema: Any = onnx.defs.OpSchema
_STAND_IN = onnxscript.values.Op(
    onnxscript.values.Opset(_DOMAIN, 1),
    "StandIn",
    _Schema(
        "StandIn",
        _DOMAIN,
        1,
        inputs=[
            _Schema.FormalParameter(
                "inputs", "In", param_option=_Schema.FormalParameterOption.Variadic, is_homogeneous=False
            )
        ],
        outputs=[_Schema.FormalParameter("output", "Out")],
        type_constraints=[(name, ["tensor(float)"], "") for name in ("In", "Out")],
        attributes=[_Schema.Attribute(name, _Schema.AttrType.INT, "") for name in ("number", "index")],
    ),
)


def _stand_in_results(inputs: list[torch.Tensor], number: int) -> list[torch.Tensor]:
    return [torch.empty(x.shape, dtype=x.dtype, device=x.device) for x in _calls[number].results.values()]


torch.library.register_fake("atb_py_export::stand_in", _stand_in_results, lib=_library)


def _stand_in_nodes(inputs: Sequence[onnxscript.onnx_types.TensorType], number: int) -> Any:
    return [_STAND_IN(*inputs, number=number, index=index) for index in range(len(_calls[number].results))]


def from_torch(
    model: torch.nn.Module, examples: tuple[Any, ...], dynamic_shapes: Any, translator: Translator
) -> ir.Model:
    # PyTorch would take two examples that share memory for one input.
    examples = pytree.tree_map_only(torch.Tensor, lambda x: x.new_empty_strided(x.shape, x.stride()), examples)
    # With this setting an example of size 1 may stand for any size.
    with torch.no_grad(), fx_config.patch(backed_size_oblivious=True), ExitStack() as cleanup:  # type: ignore[attr-defined]
        unnamed = pytree.tree_map_only(str, lambda _: torch.export.Dim.DYNAMIC, dynamic_shapes)
        with _tracing(_DirectCalls()), recording_branches(model) as branches:
            program = torch.export.export(model, examples, dynamic_shapes=unnamed)
        conditions = SizeConditions(program, branches, dynamic_shapes)
        for module in {module for module, _ in _nodes(program)}:
            refuse_negative_indices(module)
        functional = _make_functional(program, translator, cleanup)
        if updated := _updated_inputs(functional):
            _return_inputs(program, updated)
            functional = _make_functional(program, translator, cleanup)

        table: Any = {torch.ops.atb_py_export.stand_in.default: _stand_in_nodes}
        exported = torch.onnx.export(
            functional,
            examples,
            dynamic_shapes=dynamic_shapes,
            opset_version=OPSET,
            custom_translation_table=table,
            optimize=False,
            verbose=False,
        )
        assert exported is not None
        result: ir.Model = exported.model
        _simplify(result)
        compute_in_float32(result)
        _translate_stand_ins(result, translator)
    _name_updates(result, updated)
    conditions.enforce(result.graph)
    return result


def _simplify(model: ir.Model) -> None:
    """onnxscript's whole optimiser takes x + 1e-9 for x, and so would drop an epsilon."""
    optimizer.inline(model)
    optimizer.fold_constants(model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(model)


class _DirectCalls:
    """Takes the calls that operations get while PyTorch traces, since it would not see them."""

    def record(self, operation: Operation, given: tuple[Any, ...], out: Any) -> Any:
        if any(type(x) is not torch.Tensor and isinstance(x, torch.Tensor) for x in pytree.tree_leaves((given, out))):
            raise ExportError(
                f"{operation.name} is called directly, where PyTorch cannot follow; call it through torch.ops.atb_py, "
                "or through the operator that atb_py.torch.register returns"
            )
        with _tracing(None):
            return operation(*given, out=out)


@contextmanager
def _tracing(tracer: Any) -> Iterator[None]:
    outer = core.swap_tracer(tracer)
    try:
        yield
    finally:
        core.swap_tracer(outer)


def _make_functional(program: Any, translator: Translator, cleanup: ExitStack) -> Any:
    """Return the program with stand-ins and without writes. Composite operators unfold, and may reveal more calls."""
    decompositions = dict(DECOMPOSITIONS)
    for module, node in _nodes(program):
        if str(node.target).startswith("auto_functionalized"):
            raise ExportError(
                f"{node.args[0].name()} writes to its arguments inside a composite operator, where it cannot be "
                "replaced; call it from the model itself, or give the composite operator a translation"
            )
        if not is_ours_to_translate(node.target, translator):
            continue
        if is_composite(node.target) and node.target.name() not in translator.translations:
            decompositions[node.target] = torch.export.default_decompositions()[node.target]
            continue
        number = next(_numbers)
        _calls[number] = TorchCall(node, translator)
        cleanup.callback(_calls.pop, number)
        node.target = _stand_in_for(_calls[number], number)
        module.recompile()
    try:
        program = program.run_decompositions(decompositions)
    except RuntimeError as error:
        if "is mutated in the forward" not in str(error):
            raise
        raise _state_error("a tensor that it captured") from error
    is_done = not any(
        is_ours_to_translate(node.target, translator) or str(node.target).startswith("auto_functionalized")
        for _, node in _nodes(program)
    )
    return program if is_done else _make_functional(program, translator, cleanup)


def _nodes(program: Any) -> list[tuple[Any, Any]]:
    modules = [module for module in program.graph_module.modules() if isinstance(module, torch.fx.GraphModule)]
    return [(module, node) for module in modules for node in module.graph.nodes]


def _stand_in_for(call: TorchCall, number: int) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        return call.replay(lambda inputs: torch.ops.atb_py_export.stand_in(inputs, number), args, kwargs)

    return stand_in


def _state_error(tensor: str) -> ExportError:
    return ExportError(
        f"the model updates {tensor}, but an ONNX model keeps no state between runs; call model.eval(), "
        "or make the tensor an input, and its new value becomes an output"
    )


def _updated_inputs(program: Any) -> list[str]:
    signature = program.graph_signature
    for name in (*signature.buffers_to_mutate.values(), *signature.parameters_to_mutate.values()):
        raise _state_error(f"its tensor {name}")
    updated = set(signature.user_inputs_to_mutate.values())
    return [name for name in signature.user_inputs if name in updated]


def _return_inputs(program: Any, names: list[str]) -> None:
    """PyTorch's exporter drops the writes to an input, unless the model returns it."""
    graph, specs = program.graph, program.graph_signature.output_specs
    output = graph.output_node()
    inputs = {node.name: node for node in graph.find_nodes(op="placeholder")}
    with graph.inserting_before(output):
        copies = [graph.call_function(torch.ops.aten.clone.default, (inputs[name],)) for name in names]
    for copy, name in zip(copies, names, strict=True):
        copy.meta = dict(inputs[name].meta)
        specs.append(OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(copy.name), None))
    output.args = ((*output.args[0], *copies),)
    program.module_call_graph[0].signature.out_spec = pytree.tree_structure((0,) * len(output.args[0]))
    program.graph_module.recompile()


def _name_updates(model: ir.Model, names: list[str]) -> None:
    outputs = model.graph.outputs
    first = len(outputs) - len(names)
    taken = [str(x.name) for x in (*model.graph.inputs, *outputs[:first])]
    for index, name in enumerate(unique([f"{name}_out" for name in names], taken), first):
        old = outputs[index]
        new = ir.Value(name=name, type=old.type, shape=old.shape)
        model.graph.append(ir.node("Identity", [old], outputs=[new]))
        outputs[index] = new


def _translate_stand_ins(model: ir.Model, translator: Translator) -> None:
    translated: dict[tuple[Any, ...], list[ir.Value]] = {}
    for node in [node for node in model.graph.all_nodes() if node.domain == _DOMAIN]:
        number, index = (node.attributes[name].as_int() for name in ("number", "index"))
        graph, key = node.graph, (number, node.graph, *node.inputs)
        assert graph is not None
        if key not in translated:
            with Builder().active() as part:
                translated[key] = _calls[number].translate([value for value in node.inputs if value is not None])
            graph.insert_before(node, part.nodes)
        node.domain, node.op_type = "", "Identity"
        node.attributes.clear()
        node.resize_inputs(1)
        node.replace_input_with(0, translated[key][index])
    model.opset_imports.pop(_DOMAIN, None)
