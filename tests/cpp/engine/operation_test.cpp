// Create, InferShape, Setup and Execute, with Addcustom as the operation.
#include <thread>

#include "adds.h"

using namespace atb;

TEST(AddcustomSumsAwkwardShapes)
{
    const Owned add(NewAdd(-1));
    for (const Shape &shape :
         std::vector<Shape>{{1}, {7, 13}, {8, 512}, {8193}, {3, 111119}, {2, 1, 3, 1, 2, 1, 5, 3}}) {
        Sum sum(shape);
        CHECK(sum.Run(*add, sum.pack) == Combine(1, sum.x, 1, sum.y));
        CHECK_EQ(sum.workspaceSize, 0U);
    }
}

TEST(CreationRefusesBadArguments)
{
    infer::AddcustomParam param;
    CHECK_FAILS(CreateOperation(param, nullptr), ERROR_INVALID_PARAM, "result pointer is null");
    CHECK_FAILS(CreateOperation(infer::SplitParam(), nullptr), ERROR_INVALID_OPERATION_ADDR, "result pointer is null");
    param.rsv[11] = 1;
    Operation *operation = nullptr;
    CHECK_FAILS(CreateOperation(param, &operation), ERROR_INVALID_PARAM, "rsv");
    CHECK(operation == nullptr);
    CHECK_OK(DestroyOperation(nullptr));
}

TEST(InferShapeChecksInOrder)
{
    const Owned add(NewAdd(1));
    SVector<TensorDesc> out;
    const TensorDesc good = Int32({4, 5});
    TensorDesc floats = good;
    floats.dtype = ACL_FLOAT;
    TensorDesc nchw = good;
    nchw.format = ACL_FORMAT_NCHW;
    TensorDesc tooDeep = good;
    tooDeep.shape.dimNum = 9;

    CHECK_FAILS(add->InferShape({good}, out), ERROR_INVALID_IN_TENSOR_NUM, "got 1 input, but it takes 2 (x, y)");
    CHECK_FAILS(add->InferShape({floats, Int32({})}, out), ERROR_INVALID_TENSOR_DIM, "y has rank 0");
    CHECK_FAILS(add->InferShape({tooDeep, good}, out), ERROR_INVALID_TENSOR_DIM, "x has rank 9");
    CHECK_FAILS(add->InferShape({floats, Int32({4, 0})}, out), ERROR_INVALID_TENSOR_SIZE, "y is int32 [4, 0]");
    CHECK_FAILS(add->InferShape({Int32({1 << 30, 65}), good}, out), ERROR_INVALID_TENSOR_SIZE, "256 GiB");
    CHECK_FAILS(add->InferShape({good, floats}, out), ERROR_INVALID_TENSOR_INI_MATCH,
                "AddcustomOperation: y is float32; it must be int32");
    CHECK_FAILS(add->InferShape({nchw, good}, out), ERROR_INVALID_TENSOR_INI_MATCH,
                "x is int32 nchw; it must be int32 nd");
    CHECK_FAILS(add->InferShape({good, Int32({1, 1})}, out), ERROR_INVALID_TENSOR_DIM,
                "AddcustomOperation: y has shape [1, 1]; it must be [4, 5]");
    CHECK_FAILS(add->InferShape({Int32({4}), Int32({4})}, out), ERROR_INVALID_PARAM, "addcustomDim is 1");
    CHECK(out.empty());
    CHECK_OK(add->InferShape({good, good}, out));
    CHECK(out.size() == 1 && ShapeOf(out[0]) == Shape({4, 5}));
}

TEST(SetupNeedsNoAddressesAndTilesHugeTensors)
{
    Rig rig;
    const Owned add(NewAdd());
    const Tensor huge{Int32({5, int64_t{1} << 30}), nullptr, nullptr, uint64_t{20} << 30};
    CHECK_OK(rig.Setup(*add, {{huge, huge}, {huge}}));
    CHECK_FAILS(rig.Execute(*add, {}), ERROR_INVALID_PARAM, "x has a null deviceData");
}

TEST(AFailedSetupCancelsTheLastOne)
{
    Sum sum;
    const Owned add(NewAdd());
    CHECK_FAILS(sum.Execute(*add, sum.pack), ERROR_INVALID_PARAM, "needs a successful Setup");
    CHECK_OK(sum.Setup(*add, sum.pack));
    VariantPack wrong = sum.pack;
    wrong.outTensors[0].desc = Int32({13, 7});
    CHECK_FAILS(sum.Setup(*add, wrong), ERROR_INVALID_TENSOR_DIM, "output has shape [13, 7]; it must be [7, 13]");
    CHECK_FAILS(sum.Execute(*add, sum.pack), ERROR_INVALID_PARAM, "needs a successful Setup");
    wrong.outTensors.clear();
    CHECK_FAILS(sum.Setup(*add, wrong), ERROR_INVALID_IN_TENSOR_NUM, "got 0 outputs");
    CHECK_FAILS(add->Setup(sum.pack, sum.workspaceSize, nullptr), ERROR_INVALID_PARAM, "null context");
}

TEST(ExecuteRefusesWhatDiffersFromSetup)
{
    Sum sum;
    const Rig other;
    const Owned chain(Create(Chain(3)));
    CHECK_OK(sum.Setup(*chain, sum.pack));
    const uint64_t size = sum.workspaceSize;
    uint8_t *workspace = sum.Allocate(size);

    CHECK_FAILS(chain->Execute(sum.pack, workspace, size, nullptr), ERROR_INVALID_PARAM, "null context");
    CHECK_FAILS(chain->Execute(sum.pack, workspace, size, other.context), ERROR_INVALID_PARAM, "another context");
    CHECK_FAILS(chain->Execute(sum.pack, workspace, size - 1, sum.context), ERROR_INVALID_PARAM, "Setup asked for");
    CHECK_FAILS(chain->Execute(sum.pack, nullptr, size, sum.context), ERROR_INVALID_PARAM, "workspace is null");
    CHECK_FAILS(sum.Execute(*chain, {sum.pack.inTensors, {}}), ERROR_INVALID_PARAM, "0 outputs");
    VariantPack wrong = sum.pack;
    wrong.inTensors[1].dataSize += 4;
    CHECK_FAILS(sum.Execute(*chain, wrong), ERROR_INVALID_PARAM, "input 1 has a dataSize of 368");

    SetExecuteStreamId(chain.get(), 2);
    CHECK_FAILS(sum.Execute(*chain, sum.pack), ERROR_INVALID_PARAM, "stream id 2 is out of range");
    SetExecuteStreamId(chain.get(), 0);
    sum.context->SetExecuteStream(nullptr);
    CHECK_FAILS(sum.Execute(*chain, sum.pack), ERROR_INVALID_PARAM, "is null");
    aclrtStream gone = nullptr;
    aclrtCreateStream(&gone);
    sum.context->SetExecuteStream(gone);
    aclrtDestroyStream(gone);
    CHECK_FAILS(sum.Execute(*chain, sum.pack), ERROR_INVALID_PARAM, "was destroyed");
    sum.Wait();
    CHECK(sum.OutputIsUntouched());
}

TEST(AnOutputMayBeAnInputButNotOverlapOne)
{
    Rig rig;
    const Owned add(NewAdd());
    const Values values = Varied(64, 3);
    const Tensor whole = rig.Tensor({64}, values);
    const auto part = [&](size_t first) {
        return Tensor{Int32({32}), static_cast<int32_t *>(whole.deviceData) + first, nullptr, 128};
    };
    const VariantPack shifted{{part(0), part(32)}, {part(1)}};
    CHECK_OK(rig.Setup(*add, shifted));
    CHECK_FAILS(rig.Execute(*add, shifted), ERROR_INVALID_PARAM, "output overlaps x");
    CHECK(rig.Run(*add, {{whole, whole}, {whole}}) == Combine(1, values, 1, values));
}

TEST(ExecuteTakesNewAddressesAndAnEmptyPackKeepsThem)
{
    Sum sum;
    const Owned add(NewAdd());
    CHECK_OK(sum.Setup(*add, sum.pack));
    Tensor accumulator = sum.pack.inTensors[0];
    accumulator.desc = {}; // Execute ignores descriptors.
    CHECK_OK(sum.Execute(*add, {{accumulator, sum.pack.inTensors[1]}, {accumulator}}));
    CHECK_OK(sum.Execute(*add, {}));
    sum.Wait();
    CHECK(Read(accumulator) == Combine(1, sum.x, 2, sum.y));
    CHECK(sum.OutputIsUntouched());
}

TEST(ALaterSetupLeavesQueuedWorkAlone)
{
    Sum large({5000});
    aclrtEvent gate = nullptr;
    aclrtCreateEventWithFlag(&gate, ACL_EVENT_SYNC);
    aclrtStreamWaitEvent(large.streams[0], gate);
    {
        const Owned add(NewAdd());
        CHECK_OK(large.Setup(*add, large.pack));
        CHECK_OK(large.Execute(*add, large.pack));
        const Tensor small = large.Tensor({3});
        CHECK_OK(large.Setup(*add, {{small, small}, {small}}));
    }
    CHECK(large.OutputIsUntouched());
    aclrtRecordEvent(gate, large.streams[1]);
    large.Wait();
    CHECK(large.Output() == Combine(1, large.x, 1, large.y));
    aclrtDestroyEvent(gate);
}

TEST(TwoPhaseExecuteBindsOnOneThreadAndLaunchesOnAnother)
{
    Sum sum;
    const Owned chain(Create(Chain(2)));
    CHECK_OK(sum.Setup(*chain, sum.pack));
    sum.context->SetExecuteType(EXECUTE_LAUNCH);
    CHECK_FAILS(sum.Execute(*chain, sum.pack), ERROR_INVALID_PARAM, "EXECUTE_PRELAUNCH");
    sum.context->SetExecuteType(EXECUTE_PRELAUNCH);
    CHECK_OK(sum.Execute(*chain, sum.pack));
    sum.Wait();
    CHECK(sum.OutputIsUntouched());

    ExecuteType initial = EXECUTE_LAUNCH;
    Status status = -1;
    std::thread([&] {
        initial = sum.context->GetExecuteType();
        sum.context->SetExecuteType(EXECUTE_LAUNCH);
        status = chain->Execute({}, nullptr, 0, sum.context);
    }).join();
    sum.Wait();
    CHECK(initial == EXECUTE_NORMAL && status == NO_ERROR);
    CHECK(sum.Output() == Combine(1, sum.x, 2, sum.y));
}

TEST(GraphLaunchModeFixesDescriptorsButTakesNewAddresses)
{
    Sum sum;
    CHECK_OK(sum.context->SetLaunchMode(GRAPH_LAUNCH_MODE));
    const Owned chain(Create(Chain(3)));
    CHECK(sum.Run(*chain, sum.pack) == Combine(1, sum.x, 3, sum.y));

    const VariantPack swapped{{sum.pack.inTensors[1], sum.pack.inTensors[0]}, sum.pack.outTensors};
    sum.workspaceSize = 0;
    CHECK(sum.Run(*chain, swapped) == Combine(3, sum.x, 1, sum.y));
    CHECK_EQ(sum.workspaceSize, 0U);

    const Tensor other = sum.Tensor({4});
    CHECK_FAILS(sum.Setup(*chain, {{other, other}, {other}}), ERROR_INVALID_TENSOR_DIM, "graph launch mode recorded");
    CHECK(sum.Run(*chain, sum.pack) == Combine(1, sum.x, 3, sum.y));
}

TEST(TheProfilerNamesEachNodesKernel)
{
    Sum sum;
    const Owned outer(Create(GraphParam{"Outer", 2, 1, 0, {MakeNode(Create(Chain(2)), {0, 1}, {2})}}));
    const uint64_t id = atb_py::StartProfile();
    sum.Run(*outer, sum.pack);
    const auto events = atb_py::StopProfile(id);
    CHECK_EQ(events.size(), 2U);
    CHECK_EQ(events[1].root + " " + events[1].node + " " + events[1].operation + " " + events[1].kernel,
             "Outer 0/1 AddcustomOperation AddcustomKernel");
    CHECK(events[1].startNs >= events[0].startNs + events[0].durationNs);
    CHECK(atb_py::StopProfile(id).empty());
}
