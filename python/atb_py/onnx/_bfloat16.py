"""bfloat16 arithmetic as float32 between casts: opset 18 allows it in few operators, and CPU runtimes in fewer."""

from __future__ import annotations

import onnx_ir as ir

_NARROW, _WIDE = ir.DataType.BFLOAT16, ir.DataType.FLOAT
# These only move or describe their data, and take every type.
_ANY_TYPE = {
    *("Cast", "CastLike", "Concat", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "If", "Loop"),
    *("Reshape", "Scan", "Shape", "Size", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
}


def compute_in_float32(model: ir.Model) -> None:
    for node in list(model.graph.all_nodes()):
        narrow = [index for index, value in enumerate(node.inputs) if value is not None and value.dtype == _NARROW]
        if node.domain or node.op_type in _ANY_TYPE or "Sequence" in node.op_type or not narrow:
            continue
        for index in narrow:
            widen = ir.node("Cast", [node.inputs[index]], {"to": int(_WIDE)})
            node.prepend(widen)
            node.replace_input_with(index, widen.outputs[0])
        for output in node.outputs:
            if output.dtype == _NARROW:
                rounded = ir.Value(name=output.name, type=output.type, shape=output.shape)
                output.replace_all_uses_with(rounded, replace_graph_outputs=True)
                output.name, output.type = f"{output.name}_wide", ir.TensorType(_WIDE)
                node.append(ir.node("Cast", [output], {"to": int(_NARROW)}, outputs=[rounded]))
