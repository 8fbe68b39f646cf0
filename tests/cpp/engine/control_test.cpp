// Plugins, several streams, events and If.
#include "adds.h"
#include "atb/operation_infra.h"

using namespace atb;
using common::EventParam;

namespace {

/// Copies its input to its output by way of its workspace.
class CopyPlugin : public OperationInfra {
public:
    explicit CopyPlugin(bool &destroyed) : destroyed_(destroyed) {}
    ~CopyPlugin() override { destroyed_ = true; }

    std::string GetName() const override { return "CopyPlugin"; }
    uint32_t GetInputNum() const override { return 1; }
    uint32_t GetOutputNum() const override { return 1; }

    Status InferShape(const SVector<TensorDesc> &in, SVector<TensorDesc> &out) const override
    {
        out[0] = in[0];
        return NO_ERROR;
    }

    Status Setup(const VariantPack &pack, uint64_t &workspaceSize, Context *) override
    {
        ++setups;
        workspaceSize = pack.inTensors[0].dataSize;
        return NO_ERROR;
    }

    Status Execute(const VariantPack &pack, uint8_t *workspace, uint64_t size, Context *context) override
    {
        if (failing) {
            return atb_py::ReportError(ERROR_CANN_ERROR, "it was told to fail");
        }
        stream = GetExecuteStream(context);
        if (writesNothing) {
            return NO_ERROR;
        }
        aclrtMemcpyAsync(workspace, size, pack.inTensors[0].deviceData, size, ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
        return aclrtMemcpyAsync(pack.outTensors[0].deviceData, size, workspace, size, ACL_MEMCPY_DEVICE_TO_DEVICE,
                                stream);
    }

    int setups = 0;
    bool failing = false;
    bool writesNothing = false;
    aclrtStream stream = nullptr;

private:
    bool &destroyed_;
};

struct SyncEvent {
    SyncEvent() { aclrtCreateEventWithFlag(&event, ACL_EVENT_SYNC); }
    ~SyncEvent() { aclrtDestroyEvent(event); }

    Node NodeFor(EventParam::OperatorType type, uint32_t streamId) const
    {
        Operation *operation = Create(EventParam{event, type});
        SetExecuteStreamId(operation, streamId);
        return MakeNode(operation, {}, {});
    }

    aclrtEvent event = nullptr;
};

} // namespace

TEST(APluginGetsItsGraphsWorkspaceAndStream)
{
    Sum sum;
    bool destroyed = false;
    auto *plugin = new CopyPlugin(destroyed);
    Owned graph(Create(GraphParam{"Outer", 2, 1, 2, {AddNode(0, 1, 3), MakeNode(plugin, {3}, {4}), AddNode(4, 3, 2)}}));
    CHECK_OK(SetExecuteStreamId(graph.get(), 1));
    for (int run = 1; run <= 2; ++run) {
        CHECK(sum.Run(*graph, sum.pack) == Combine(2, sum.x, 2, sum.y));
        CHECK_EQ(plugin->setups, run);
    }
    CHECK(plugin->stream == sum.streams[1] && GetExecuteStreamId(plugin) == 0);

    plugin->failing = true;
    CHECK_FAILS(sum.Execute(*graph, sum.pack), ERROR_CANN_ERROR, "Outer: node 1 (CopyPlugin): it was told to fail");
    graph.reset();
    CHECK(destroyed);
}

TEST(APluginShowsNoOldWorkspaceToACallerThatWaits)
{
    Sum sum;
    bool destroyed = false;
    auto *plugin = new CopyPlugin(destroyed);
    plugin->writesNothing = true;
    // Tensor 3 is dead by the time that the plugin's output needs room.
    const Owned graph(Create(GraphParam{
        "Outer", 2, 1, 3, {AddNode(0, 1, 3), AddNode(3, 1, 4), MakeNode(plugin, {4}, {5}), AddNode(5, 1, 2)}}));
    const atb_py::WaitingScope waiting;
    CHECK(sum.Run(*graph, sum.pack) == sum.y);
}

TEST(StreamsOfOneGraphShareNoWorkspace)
{
    Sum sum({70000});
    const SyncEvent done;
    Operation *side = Create(Chain(9));
    SetExecuteStreamId(side, 1);
    // The wait is queued before its record.
    const Owned graph(
        Create(GraphParam{"TwoStreams",
                          2,
                          1,
                          2,
                          {MakeNode(Create(Chain(9)), {0, 1}, {3}), done.NodeFor(EventParam::WAIT, 0),
                           MakeNode(side, {1, 0}, {4}), done.NodeFor(EventParam::RECORD, 1), AddNode(3, 4, 2)}}));
    for (int run = 0; run < 5; ++run) {
        CHECK(sum.Run(*graph, sum.pack) == Combine(10, sum.x, 10, sum.y));
    }
    CHECK(sum.workspaceSize >= 6 * sum.pack.inTensors[0].dataSize);
}

TEST(AnEventsParameterCanBeUpdatedInsideAGraph)
{
    Rig rig;
    const SyncEvent event;
    Operation *node = Create(EventParam{nullptr, EventParam::RECORD});
    const Owned graph(Create(GraphParam{"Events", 0, 0, 0, {MakeNode(node, {}, {})}}));
    CHECK_OK(rig.Setup(*graph, {}));
    CHECK_FAILS(rig.Execute(*graph, {}), ERROR_INVALID_PARAM, "event is null");

    CHECK_OK(UpdateOperationParam(node, EventParam{event.event, EventParam::RECORD}));
    CHECK_OK(rig.Setup(*graph, {}));
    CHECK_OK(rig.Execute(*graph, {}));
    rig.Wait();
    EventParam clone{};
    CHECK_OK(CloneOperationParam(node, clone));
    CHECK(clone.event == event.event);
    CHECK_FAILS(CloneOperationParam(graph.get(), clone), ERROR_INVALID_PARAM, "belongs to EventOperation");
    CHECK_FAILS(UpdateOperationParam(nullptr, clone), ERROR_INVALID_PARAM, "null");
}

TEST(IfChoosesAtEachSetupButOnceAsANode)
{
    Sum sum;
    const Owned once(NewAdd());
    const Owned thrice(Create(Chain(3)));
    bool takeA = true;
    common::IfCondParam param{&takeA, [](void *flag) { return *static_cast<bool *>(flag); }, once.get(), thrice.get()};
    const Owned alone(Create(param));
    const Owned graph(Create(GraphParam{"WithIf", 2, 1, 0, {MakeNode(Create(param), {0, 1}, {2})}}));
    CHECK(sum.Run(*alone, sum.pack) == Combine(1, sum.x, 1, sum.y));
    CHECK(sum.Run(*graph, sum.pack) == Combine(1, sum.x, 1, sum.y));

    takeA = false;
    Sum other({9});
    CHECK(sum.Run(*alone, sum.pack) == Combine(1, sum.x, 3, sum.y));
    CHECK(other.Run(*graph, other.pack) == Combine(1, other.x, 1, other.y));

    Operation *refused = nullptr;
    const Owned event(Create(EventParam{}));
    param.opB = event.get();
    CHECK_FAILS(CreateOperation(param, &refused), ERROR_INVALID_PARAM, "must agree");
    param.userData = nullptr;
    CHECK_FAILS(CreateOperation(param, &refused), ERROR_INVALID_PARAM, "must all be set");
}
