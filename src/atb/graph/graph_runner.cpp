// A graph's Setup: plans each node and joins the plans into one.
#include "atb/core/plan_builder.h"
#include "atb/graph/graph.h"
#include "atb/utils.h"
#include "atb/utils/operation_util.h"
#include "atb/utils/tensor_check.h"

namespace atb {
namespace {

/// A node's last inference, which most Setups repeat.
struct Inference {
    bool valid = false;
    uint64_t revision = 0;
    std::vector<TensorDesc> inputs;
    std::vector<TensorDesc> outputs;
};

class GraphPlanner {
public:
    GraphPlanner(const Graph &graph, const SetupRequest &request)
        : graph_(graph), request_(request), builder_(request), values_(graph.TensorCount())
    {
        for (uint32_t i = 0; i < graph.inputCount; ++i) {
            values_[i] = {request.pack.inTensors[i], {Address::INPUT, i}};
        }
        for (uint32_t i = 0; i < graph.outputCount; ++i) {
            values_[graph.inputCount + i] = {request.pack.outTensors[i], {Address::OUTPUT, i}};
        }
    }

    void AddNode(size_t index, Inference &inference)
    {
        const GraphNode &node = graph_.nodes[index];
        GatherInputs(node);
        Infer(node, inference);
        GatherOutputs(node, inference.outputs);
        const PlanPtr plan = node.operation.PlanFor(nodePack_, request_.context, true);
        builder_.Splice(*plan, inputs_, outputs_, node.operation.StreamId(), std::to_string(index));
    }

    PlanPtr Finish()
    {
        // An inferShapeFunc may give the same bytes another shape, and a graph around this one has asked it.
        for (uint32_t i = 0; i < graph_.outputCount; ++i) {
            const TensorDesc &given = request_.pack.outTensors[i].desc;
            const TensorDesc &written = values_[graph_.inputCount + i].tensor.desc;
            if (TensorCheck::IsEmptyTensor(given) && TensorCheck::IsEmptyTensor(written)) {
                continue;
            }
            ATB_REQUIRE(given.dtype == written.dtype && (given.format == written.format || graph_.inferShapeFunc),
                        ERROR_INVALID_TENSOR_INI_MATCH, "output {} is {}; it must be {}", i, given, written);
            ATB_REQUIRE(TensorCheck::SameShape(given.shape, written.shape) || graph_.inferShapeFunc,
                        ERROR_INVALID_TENSOR_DIM, "output {} has shape {}; it must be {}", i, given.shape,
                        written.shape);
        }
        return builder_.Finish();
    }

private:
    struct Value {
        Tensor tensor;
        Address address;
    };

    static Tensor Part(const Tensor &whole, const TensorDesc &desc, uint64_t offset)
    {
        const uint64_t bytes = Utils::GetTensorSize(desc);
        const auto advance = [&](void *base) -> void * {
            return base != nullptr && bytes > 0 ? static_cast<uint8_t *>(base) + offset : nullptr;
        };
        return {desc, advance(whole.deviceData), advance(whole.hostData), bytes};
    }

    void GatherInputs(const GraphNode &node)
    {
        nodePack_.inTensors.clear();
        inputs_.clear();
        for (size_t i = 0; i < node.inputIds.size(); ++i) {
            const Value &value = values_[node.inputIds[i]];
            const auto [desc, offset] = node.View(i, value.tensor.desc, true);
            nodePack_.inTensors.push_back(Part(value.tensor, desc, offset));
            inputs_.push_back(value.address + offset);
        }
    }

    void Infer(const GraphNode &node, Inference &inference) const
    {
        const SVector<Tensor> &inputs = nodePack_.inTensors;
        const uint64_t revision = node.operation.Revision();
        if (inference.valid && inference.revision == revision && TensorCheck::SameDescs(inputs, inference.inputs)) {
            return;
        }
        SVector<TensorDesc> in;
        SVector<TensorDesc> out;
        OperationUtil::InTensorsToInTensorDescs(inputs, in);
        node.operation.Infer(in, out, true);
        inference = {!node.operation.IsPlugin(), revision, {in.begin(), in.end()}, {out.begin(), out.end()}};
    }

    void GatherOutputs(const GraphNode &node, const std::vector<TensorDesc> &descs)
    {
        nodePack_.outTensors.clear();
        outputs_.clear();
        for (size_t i = 0; i < descs.size(); ++i) {
            const uint32_t id = node.outputIds[i];
            Value &value = values_[id];
            nodePack_.outTensors.push_back(Part(value.tensor, descs[i], 0));
            value.tensor.desc = graph_.AfterWrite(id, value.tensor.desc, descs[i]);
            MakeRoom(value, descs[i]);
            RequireNoPartialOverlap(value.address, nodePack_.outTensors[i].dataSize);
            outputs_.push_back(value.address);
        }
    }

    void MakeRoom(Value &value, const TensorDesc &written)
    {
        const uint64_t bytes = Utils::GetTensorSize(written);
        if (value.address.space == Address::ABSOLUTE) {
            value.address = builder_.NewBuffer(bytes);
        } else if (value.address.space == Address::BUFFER) {
            builder_.Grow(value.address, bytes);
        } else if (value.address.space == Address::OUTPUT) {
            const TensorDesc &given = request_.pack.outTensors[value.address.index].desc;
            const bool wrongType = given.dtype != written.dtype && !TensorCheck::IsEmptyTensor(given);
            ATB_REQUIRE(bytes <= Utils::GetTensorSize(given),
                        wrongType ? ERROR_INVALID_TENSOR_INI_MATCH : ERROR_INVALID_TENSOR_DIM,
                        "it writes {}, but the graph's output {} is {}", written, value.address.index, given);
        }
    }

    void RequireNoPartialOverlap(const Address &output, uint64_t bytes)
    {
        for (size_t i = 0; i < inputs_.size(); ++i) {
            const bool exact = inputs_[i].offset == 0 && nodePack_.inTensors[i].dataSize == bytes;
            ATB_REQUIRE(!inputs_[i].SameTensor(output) || exact || inputs_[i].offset >= bytes, ERROR_INVALID_PARAM,
                        "it writes over a part of its input {}; in place, both must be the same bytes", i);
            if (output.space == Address::INPUT && !inputs_[i].SameTensor(output)) {
                builder_.KeepApart(inputs_[i], output, exact);
            }
        }
        for (const Address &other : outputs_) {
            ATB_REQUIRE(!other.SameTensor(output), ERROR_INVALID_PARAM, "it writes two outputs to one tensor");
            if (output.space == Address::INPUT || other.space == Address::INPUT) {
                builder_.KeepApart(other, output);
            }
        }
    }

    const Graph &graph_;
    const SetupRequest &request_;
    PlanBuilder builder_;
    std::vector<Value> values_;

    // The node in hand.
    VariantPack nodePack_;
    std::vector<Address> inputs_;
    std::vector<Address> outputs_;
};

} // namespace

std::shared_ptr<Runner> MakeGraphRunner(const Graph &graph)
{
    return MakeRunner(
        [&graph, inferences = std::vector<Inference>(graph.nodes.size())](const SetupRequest &request) mutable {
            GraphPlanner planner(graph, request);
            for (size_t i = 0; i < graph.nodes.size(); ++i) {
                try {
                    planner.AddNode(i, inferences[i]);
                } catch (const Error &error) {
                    graph.FailInNode(i, error);
                }
            }
            return planner.Finish();
        });
}

} // namespace atb
