// Two streams joined by an event: stream 0 makes sum = x + y, and stream 1 then makes total = sum + y.
// The consumer is queued first, so only the event keeps it from reading `sum` too soon.
#include "../demo_util.h"

constexpr uint32_t PRODUCER = 0;
constexpr uint32_t CONSUMER = 1;

/// Queues operations on a context's streams, and keeps what they need until the streams are synchronised.
struct Launcher {
    template <class Param> atb::Status Queue(uint32_t streamId, const Param &param, const atb::VariantPack &pack = {})
    {
        atb::Operation *&operation = operations.emplace_back();
        CHECK_STATUS(atb::CreateOperation(param, &operation));
        CHECK_STATUS(atb::SetExecuteStreamId(operation, streamId));
        return demo::Launch(*operation, pack, context, workspaces.emplace_back());
    }

    atb::Status Release()
    {
        for (atb::Operation *operation : operations) {
            CHECK_STATUS(atb::DestroyOperation(operation));
        }
        return demo::Free(workspaces);
    }

    atb::Context *context;
    std::vector<atb::Operation *> operations = {};
    std::vector<void *> workspaces = {};
};

int main()
{
    atb::Context *context = nullptr;
    std::vector<aclrtStream> streams(2);
    aclrtEvent sumIsReady = nullptr;
    CHECK_STATUS(aclInit(nullptr));
    CHECK_STATUS(aclrtSetDevice(0));
    for (aclrtStream &stream : streams) {
        CHECK_STATUS(aclrtCreateStream(&stream));
    }
    CHECK_STATUS(aclrtCreateEventWithFlag(&sumIsReady, ACL_EVENT_SYNC));
    CHECK_STATUS(atb::CreateContext(&context));
    CHECK_STATUS(context->SetExecuteStreams(streams));

    const std::vector<int64_t> shape = {100003};
    std::vector<int32_t> xValues, yValues, expected;
    for (int32_t i = 0; i < shape[0]; ++i) {
        xValues.push_back(i * 31 % 1009);
        yValues.push_back(77 - i);
        expected.push_back(xValues.back() + 2 * yValues.back());
    }
    atb::Tensor x, y, sum, total;
    CHECK_STATUS(CreateTensorFromVector(context, streams[PRODUCER], xValues, ACL_INT32, ACL_FORMAT_ND, shape, x));
    CHECK_STATUS(CreateTensorFromVector(context, streams[PRODUCER], yValues, ACL_INT32, ACL_FORMAT_ND, shape, y));
    CHECK_STATUS(CreateTensor(ACL_INT32, ACL_FORMAT_ND, shape, sum));
    CHECK_STATUS(CreateTensor(ACL_INT32, ACL_FORMAT_ND, shape, total));

    using atb::common::EventParam;
    Launcher launcher{context};
    CHECK_STATUS(launcher.Queue(CONSUMER, EventParam{sumIsReady, EventParam::WAIT}));
    CHECK_STATUS(launcher.Queue(CONSUMER, atb::infer::AddcustomParam(), {{sum, y}, {total}}));
    CHECK_STATUS(launcher.Queue(PRODUCER, atb::infer::AddcustomParam(), {{x, y}, {sum}}));
    CHECK_STATUS(launcher.Queue(PRODUCER, EventParam{sumIsReady, EventParam::RECORD}));
    CHECK_STATUS(aclrtSynchronizeDevice());
    const bool correct = demo::Holds(total, expected);

    CHECK_STATUS(launcher.Release());
    CHECK_STATUS(demo::Free({x.deviceData, y.deviceData, sum.deviceData, total.deviceData}));
    CHECK_STATUS(aclrtDestroyEvent(sumIsReady));
    for (aclrtStream stream : streams) {
        CHECK_STATUS(aclrtDestroyStream(stream));
    }
    CHECK_STATUS(atb::DestroyContext(context));
    CHECK_STATUS(aclFinalize());
    std::cout << (correct ? "Two streams demo success!" : "Two streams demo failed") << std::endl;
    return correct ? 0 : 1;
}
