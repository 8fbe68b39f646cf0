// What CreateOperation demands of a GraphParam.
#include <algorithm>

#include "atb/graph/graph.h"

namespace atb {
namespace {

constexpr size_t MAX_NAME_LENGTH = 128;
constexpr size_t MAX_NODES = 1024;
constexpr const char *NAME_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

class DataFlow {
public:
    explicit DataFlow(const GraphParam &param)
        : param_(param), written_(param.inTensorNum + param.outTensorNum + param.internalTensorNum),
          read_(written_.size())
    {
        std::fill_n(written_.begin(), param.inTensorNum, true);
    }

    void AddNode(size_t index)
    {
        const Node &node = param_.nodes[index];
        ATB_REQUIRE(node.operation != nullptr, ERROR_INVALID_GRAPH, "node {} has a null operation", index);
        const std::string who = Format("node {} ({})", index, node.operation->GetName());
        for (size_t earlier = 0; earlier < index; ++earlier) {
            ATB_REQUIRE(param_.nodes[earlier].operation != node.operation, ERROR_INVALID_GRAPH,
                        "{} has the operation of node {}; a graph owns each of them, so create one for each node", who,
                        earlier);
        }
        ATB_REQUIRE(node.inTensorIds.size() == node.operation->GetInputNum() &&
                        node.outTensorIds.size() == node.operation->GetOutputNum(),
                    ERROR_INVALID_GRAPH, "{} lists {} inputs and {} outputs, but its operation has {} and {}", who,
                    node.inTensorIds.size(), node.outTensorIds.size(), node.operation->GetInputNum(),
                    node.operation->GetOutputNum());
        for (const uint32_t id : node.inTensorIds) {
            RequireInRange(who, id);
            ATB_REQUIRE(written_[id], ERROR_INVALID_GRAPH,
                        "{} reads {}, which no earlier node writes; nodes run in the order listed", who, Describe(id));
            read_[id] = true;
        }
        for (const uint32_t id : node.outTensorIds) {
            RequireInRange(who, id);
            ATB_LOG_IF(written_[id], WARN) << param_.name << ": " << who << " overwrites " << Describe(id);
            written_[id] = true;
        }
    }

    void Finish() const
    {
        for (uint32_t id = 0; id < written_.size(); ++id) {
            ATB_REQUIRE(written_[id], ERROR_INVALID_GRAPH, "no node writes {}", Describe(id));
            const bool isOutput = id >= param_.inTensorNum && id < param_.inTensorNum + param_.outTensorNum;
            ATB_LOG_IF(!read_[id] && !isOutput, WARN) << param_.name << ": no node reads " << Describe(id);
        }
    }

private:
    void RequireInRange(const std::string &who, uint32_t id) const
    {
        ATB_REQUIRE(id < written_.size(), ERROR_INVALID_GRAPH, "{} names tensor {}, but the graph has only {} tensors",
                    who, id, written_.size());
    }

    std::string Describe(uint32_t id) const
    {
        const bool isOutput = id < param_.inTensorNum + param_.outTensorNum;
        return Format("tensor {} (an {})", id, id < param_.inTensorNum ? "input" : isOutput ? "output" : "internal");
    }

    const GraphParam &param_;
    std::vector<bool> written_;
    std::vector<bool> read_;
};

} // namespace

void CheckGraph(const GraphParam &param)
{
    ATB_REQUIRE(
        param.name.size() <= MAX_NAME_LENGTH && param.name.find_first_not_of(NAME_CHARACTERS) == std::string::npos,
        ERROR_INVALID_GRAPH, "a graph's name has at most {} characters, all letters, digits or _", MAX_NAME_LENGTH);
    ATB_REQUIRE(std::max({param.inTensorNum, param.outTensorNum, param.internalTensorNum}) <= MAX_SVECTOR_SIZE,
                ERROR_INVALID_GRAPH, "it has {} inputs, {} outputs and {} internal tensors; the limit is {} of each",
                param.inTensorNum, param.outTensorNum, param.internalTensorNum, MAX_SVECTOR_SIZE);
    ATB_REQUIRE(param.nodes.size() <= MAX_NODES, ERROR_INVALID_GRAPH,
                "it has {} nodes; the limit is {}, so nest graphs", param.nodes.size(), MAX_NODES);
    DataFlow flow(param);
    for (size_t i = 0; i < param.nodes.size(); ++i) {
        flow.AddNode(i);
    }
    flow.Finish();
}

} // namespace atb
