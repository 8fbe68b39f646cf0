#include "atb/graph_op_builder.h"

#include <map>
#include <set>

#include "atb/utils/error.h"

namespace atb {
namespace {

using Names = SVector<std::string>;

class NamedGraphBuilder final : public GraphOpBuilder {
public:
    NamedGraphBuilder() = default;
    ~NamedGraphBuilder() override { Discard(); }
    NamedGraphBuilder(const NamedGraphBuilder &) = delete;
    NamedGraphBuilder &operator=(const NamedGraphBuilder &) = delete;

    Status Init(const std::string &opName, const InferShapeFunc &inferShapeFunc, const Names &inTensorNames,
                const Names &outTensorNames) override
    {
        return Guard("GraphOpBuilder::Init", ERROR_INTERNAL_ERROR, [&] {
            Views views;
            for (const Names *names : {&inTensorNames, &outTensorNames}) {
                for (const std::string &name : *names) {
                    ATB_REQUIRE(views.emplace(name, View{static_cast<uint32_t>(views.size()), nullptr}).second,
                                ERROR_INVALID_PARAM, "'{}' is given twice; each input and output needs its own name",
                                name);
                }
            }
            Discard();
            views_ = std::move(views);
            graph_.name = opName;
            graph_.inferShapeFunc = inferShapeFunc;
            graph_.inTensorNum = static_cast<uint32_t>(inTensorNames.size());
            graph_.outTensorNum = static_cast<uint32_t>(outTensorNames.size());
        });
    }

    Status Reshape(const std::string &srcTensorName, const ReshapeFunc &reshapeFunc,
                   const std::string &viewTensorName) override
    {
        return Guard("GraphOpBuilder::Reshape", ERROR_INTERNAL_ERROR, [&] {
            RequireRoomFor({srcTensorName}, {});
            const uint32_t id = Resolve(srcTensorName).id;
            views_[viewTensorName] = {id, reshapeFunc};
        });
    }

    Status AddOperation(Operation *operation, const Names &inTensorNames, const Names &outTensorNames) override
    {
        return Guard("GraphOpBuilder::AddOperation", ERROR_INTERNAL_ERROR, [&] {
            ATB_REQUIRE(operation != nullptr, ERROR_INVALID_PARAM, "the operation is null");
            for (const Node &added : graph_.nodes) {
                ATB_REQUIRE(added.operation != operation, ERROR_INVALID_PARAM,
                            "this {} was added before; create one for each node", operation->GetName());
            }
            RequireRoomFor(inTensorNames, outTensorNames);
            Node &node = graph_.nodes.emplace_back();
            node.operation = operation;
            for (const std::string &name : inTensorNames) {
                const View &view = Resolve(name);
                node.inTensorIds.push_back(view.id);
                node.inTensorReshapeFuncs.push_back(view.reshape);
            }
            for (const std::string &name : outTensorNames) {
                node.outTensorIds.push_back(Resolve(name).id);
            }
        });
    }

    Operation *Build() override
    {
        Operation *operation = nullptr;
        if (CreateOperation(graph_, &operation) == NO_ERROR) {
            graph_.nodes.clear();
        }
        Discard();
        return operation;
    }

private:
    struct View {
        uint32_t id;
        ReshapeFunc reshape;
    };
    using Views = std::map<std::string, View>;

    void RequireRoomFor(const Names &inputs, const Names &outputs) const
    {
        std::set<std::string> fresh;
        for (const Names *names : {&inputs, &outputs}) {
            for (const std::string &name : *names) {
                if (views_.count(name) == 0) {
                    fresh.insert(name);
                }
            }
        }
        ATB_REQUIRE(graph_.internalTensorNum + fresh.size() <= MAX_SVECTOR_SIZE, ERROR_INVALID_IN_TENSOR_NUM,
                    "a graph has at most {} internal tensors; reuse names, or nest graphs", MAX_SVECTOR_SIZE);
    }

    const View &Resolve(const std::string &name)
    {
        const uint32_t nextId = graph_.inTensorNum + graph_.outTensorNum + graph_.internalTensorNum;
        const auto [view, isNew] = views_.emplace(name, View{nextId, nullptr});
        graph_.internalTensorNum += isNew ? 1 : 0;
        return view->second;
    }

    void Discard()
    {
        for (const Node &node : graph_.nodes) {
            DestroyOperation(node.operation);
        }
        graph_ = GraphParam();
        views_.clear();
    }

    GraphParam graph_;
    Views views_;
};

} // namespace

Status CreateGraphOpBuilder(GraphOpBuilder **builder)
{
    return Guard("CreateGraphOpBuilder", ERROR_INTERNAL_ERROR, [&] {
        ATB_REQUIRE(builder != nullptr, ERROR_INVALID_PARAM, "the result pointer is null");
        *builder = new NamedGraphBuilder;
    });
}

Status DestroyGraphOpBuilder(GraphOpBuilder *builder)
{
    delete builder;
    return NO_ERROR;
}

} // namespace atb
