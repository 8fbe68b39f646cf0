// Three additions as one graph operation: out = (a + b) + (c + b), with the flat c viewed as a matrix.
#include "../demo_util.h"

constexpr int64_t ROWS = 13;
constexpr int64_t COLUMNS = 301;

/// Ids run through the inputs, the outputs and then the internal tensors, which live in the workspace.
enum TensorId : uint32_t { A, B, C, OUT, A_PLUS_B, C_PLUS_B };

atb::Status Describe(atb::GraphParam &graph)
{
    graph.name = "ThreeAdds";
    graph.inTensorNum = 3;
    graph.outTensorNum = 1;
    graph.internalTensorNum = 2;
    graph.nodes.resize(3);
    for (atb::Node &node : graph.nodes) {
        CHECK_STATUS(atb::CreateOperation(atb::infer::AddcustomParam(), &node.operation));
    }
    graph.nodes[0].inTensorIds = {A, B};
    graph.nodes[0].outTensorIds = {A_PLUS_B};

    graph.nodes[1].inTensorIds = {C, B};
    graph.nodes[1].outTensorIds = {C_PLUS_B};
    graph.nodes[1].inTensorReshapeFuncs.push_back([](const atb::Dims &flat, atb::Dims &matrix) {
        matrix.dimNum = 2;
        matrix.dims[0] = flat.dims[0] / COLUMNS;
        matrix.dims[1] = COLUMNS;
    });

    graph.nodes[2].inTensorIds = {A_PLUS_B, C_PLUS_B};
    graph.nodes[2].outTensorIds = {OUT};
    return atb::NO_ERROR;
}

int main()
{
    atb::Context *context = nullptr;
    aclrtStream stream = nullptr;
    CHECK_STATUS(aclInit(nullptr));
    CHECK_STATUS(aclrtSetDevice(0));
    CHECK_STATUS(aclrtCreateStream(&stream));
    CHECK_STATUS(atb::CreateContext(&context));
    CHECK_STATUS(context->SetExecuteStream(stream));

    std::vector<int32_t> aValues, bValues, cValues, expected;
    for (int32_t i = 0; i < ROWS * COLUMNS; ++i) {
        aValues.push_back(i * i % 977);
        bValues.push_back(1000 - i);
        cValues.push_back(i * 4096);
        expected.push_back(aValues.back() + 2 * bValues.back() + cValues.back());
    }
    atb::Tensor a, b, c, out;
    CHECK_STATUS(CreateTensorFromVector(context, stream, aValues, ACL_INT32, ACL_FORMAT_ND, {ROWS, COLUMNS}, a));
    CHECK_STATUS(CreateTensorFromVector(context, stream, bValues, ACL_INT32, ACL_FORMAT_ND, {ROWS, COLUMNS}, b));
    CHECK_STATUS(CreateTensorFromVector(context, stream, cValues, ACL_INT32, ACL_FORMAT_ND, {ROWS * COLUMNS}, c));
    CHECK_STATUS(CreateTensor(ACL_INT32, ACL_FORMAT_ND, {ROWS, COLUMNS}, out));

    // A graph runs as any operation does. Destroying it destroys its nodes.
    atb::GraphParam graph;
    CHECK_STATUS(Describe(graph));
    CHECK_STATUS(demo::RunOnce(graph, {{a, b, c}, {out}}, context, stream));
    const bool correct = demo::Holds(out, expected);

    CHECK_STATUS(demo::Free({a.deviceData, b.deviceData, c.deviceData, out.deviceData}));
    CHECK_STATUS(aclrtDestroyStream(stream));
    CHECK_STATUS(atb::DestroyContext(context));
    CHECK_STATUS(aclFinalize());
    std::cout << (correct ? "Graph demo success!" : "Graph demo failed") << std::endl;
    return correct ? 0 : 1;
}
