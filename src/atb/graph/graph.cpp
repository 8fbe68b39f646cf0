#include "atb/graph/graph.h"

#include "atb/utils.h"
#include "atb/utils/tensor_check.h"

namespace atb {
namespace {

TensorDesc Reshape(size_t index, const TensorDesc &tensor, const ReshapeFunc &reshape, bool forSetup)
{
    TensorDesc view = tensor;
    view.shape = {};
    reshape(tensor.shape, view.shape);
    ATB_REQUIRE(view.shape.dimNum <= MAX_DIM, ERROR_INVALID_TENSOR_DIM,
                "input {} is reshaped to rank {}; use rank 1 to 8", index, view.shape.dimNum);
    const uint64_t before = Utils::GetTensorNumel(tensor);
    const uint64_t after = Utils::GetTensorNumel(view);
    if (after != before) {
        const std::string text = Format("input {} is reshaped from {} to {}, which changes its element count", index,
                                        tensor.shape, view.shape);
        // ATB only logs this, but a kernel would read past the end of a tensor that has grown.
        ATB_REQUIRE(!forSetup || after < before, ERROR_INVALID_TENSOR_DIM, "{}", text);
        ATB_LOG(ERROR) << text;
    }
    return view;
}

} // namespace

GraphNode::GraphNode(const Node &node)
    : operation(*node.operation), inputIds(node.inTensorIds.begin(), node.inTensorIds.end()),
      outputIds(node.outTensorIds.begin(), node.outTensorIds.end()),
      reshapes(node.inTensorReshapeFuncs.begin(), node.inTensorReshapeFuncs.end()),
      chunks(node.inTensorChunks.begin(), node.inTensorChunks.end())
{
}

std::pair<TensorDesc, uint64_t> GraphNode::View(size_t index, const TensorDesc &tensor, bool forSetup) const
{
    if (TensorCheck::IsEmptyTensor(tensor)) {
        return {tensor, 0};
    }
    TensorDesc view =
        index < reshapes.size() && reshapes[index] ? Reshape(index, tensor, reshapes[index], forSetup) : tensor;
    if (!forSetup || chunks.empty()) {
        return {view, 0};
    }
    ATB_REQUIRE(chunks.size() == inputIds.size(), ERROR_INVALID_PARAM,
                "inTensorChunks has {} entries; give none, or one for each of the {} inputs", chunks.size(),
                inputIds.size());
    const Chunk &chunk = chunks[index];
    ATB_REQUIRE(chunk.chunkIndex < chunk.chunkNum, ERROR_INVALID_PARAM,
                "input {} asks for chunk {} of {}; chunkIndex must be below chunkNum", index, chunk.chunkIndex,
                chunk.chunkNum);
    for (const Dims &shape : {tensor.shape, view.shape}) {
        ATB_REQUIRE(shape.dims[0] % chunk.chunkNum == 0, ERROR_INVALID_PARAM,
                    "input {} has shape {}, whose dimension 0 does not divide into {} chunks", index, shape,
                    chunk.chunkNum);
    }
    view.shape.dims[0] /= chunk.chunkNum;
    return {view, chunk.chunkIndex * Utils::GetTensorSize(view)};
}

Graph::Graph(const GraphParam &param)
    : inputCount(param.inTensorNum), outputCount(param.outTensorNum), internalCount(param.internalTensorNum),
      inferShapeFunc(param.inferShapeFunc)
{
    CheckGraph(param);
    for (const Node &node : param.nodes) {
        depth = std::max(depth, DepthAround(*node.operation));
        nodes.emplace_back(node);
    }
}

Graph::~Graph()
{
    for (const GraphNode &node : nodes) {
        DestroyOperation(node.operation.operator->());
    }
}

TensorDesc Graph::AfterWrite(uint32_t id, const TensorDesc &before, const TensorDesc &written) const
{
    if (id >= inputCount) {
        return written;
    }
    ATB_REQUIRE(Utils::GetTensorSize(written) <= Utils::GetTensorSize(before), ERROR_INVALID_TENSOR_DIM,
                "it writes {} into the graph's input {}, which is only {}", written, id, before);
    return written.dtype == before.dtype ? before : written;
}

void Graph::FailInNode(size_t index, const Error &error) const
{
    Fail(error.status, "node {} ({}): {}", index, nodes[index].operation->GetName(), error.what());
}

void Graph::Infer(const SVector<TensorDesc> &in, SVector<TensorDesc> &out, bool forSetup) const
{
    std::vector<TensorDesc> tensors(in.begin(), in.end());
    tensors.resize(TensorCount());
    SVector<TensorDesc> inputs;
    SVector<TensorDesc> outputs;
    for (size_t n = 0; n < nodes.size(); ++n) {
        const GraphNode &node = nodes[n];
        try {
            inputs.clear();
            for (size_t i = 0; i < node.inputIds.size(); ++i) {
                inputs.push_back(node.View(i, tensors[node.inputIds[i]], forSetup).first);
            }
            node.operation.Infer(inputs, outputs, forSetup);
            for (size_t i = 0; i < node.outputIds.size(); ++i) {
                const uint32_t id = node.outputIds[i];
                tensors[id] = AfterWrite(id, tensors[id], outputs[i]);
            }
        } catch (const Error &error) {
            FailInNode(n, error);
        }
    }
    out.resize(outputCount);
    std::copy_n(tensors.begin() + inputCount, outputCount, out.begin());
}

} // namespace atb
