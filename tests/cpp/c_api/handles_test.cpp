// aclTensor, and the rules that all pairs share.
#include "c_rig.h"

namespace {

/// Picks the best k of four experts for each of two tokens.
struct Router : CRig {
    atb::Status Plan(const aclTensor *logits, uint32_t k, uint64_t *size, atb::Operation **result)
    {
        return AtbFusedAddTopkDivGetWorkspaceSize(logits, bias, nullptr, nullptr, 1, 1, 1, k,
                                                  atb::infer::ACTIVATION_SIGMOID, true, 1, false, weights, indices,
                                                  size, result, context);
    }

    atb::Status Plan(const aclTensor *logits, uint32_t k = 1) { return Plan(logits, k, &workspaceSize, &op); }

    aclTensor *Rows(int64_t first, const Shape &strides = {4, 1})
    {
        return Handle({2, 4}, ACL_FLOAT, rows, ACL_FORMAT_ND, 4 * first, strides);
    }

    static constexpr int32_t ONE = 0x3F800000; // 1.0f
    void *rows = Integers({3, 4}, {0, 0, ONE, 0, 0, ONE, 0, 0, 0, 0, 0, ONE}).tensor.deviceData;
    Operand bias = Random(ACL_FLOAT, {4}, 0, 0), weights = Random(ACL_FLOAT, {2, 1}),
            indices = Random(ACL_INT32, {2, 1});
};

} // namespace

TEST(AHandleGivesItsDescriptionBack)
{
    CRig r;
    const aclTensor *tensor = r.Handle({2, 3, 16}, ACL_BF16, nullptr, ACL_FORMAT_FRACTAL_NZ);
    int64_t *extents = nullptr;
    uint64_t rank = 0;
    aclDataType dtype = ACL_DT_UNDEFINED;
    aclFormat format = ACL_FORMAT_UNDEFINED;
    CHECK_EQ(aclGetViewShape(tensor, &extents, &rank), 0);
    CHECK_EQ(aclGetDataType(tensor, &dtype), 0);
    CHECK_EQ(aclGetFormat(tensor, &format), 0);
    CHECK(Shape(extents, extents + rank) == Shape{2, 3, 16} && dtype == ACL_BF16 && format == ACL_FORMAT_FRACTAL_NZ);
    delete[] extents;

    CHECK_EQ(aclGetFormat(nullptr, &format), ACL_ERROR_INVALID_PARAM);
    CHECK_EQ(aclGetViewShape(tensor, nullptr, &rank), ACL_ERROR_INVALID_PARAM);
    CHECK_CONTAINS(aclGetRecentErrMsg(), "aclGetViewShape: viewDims is null");
    CHECK_EQ(aclDestroyTensor(nullptr), 0);
}

TEST(AnInvalidDescriptionGivesNull)
{
    CRig r;
    CHECK(aclCreateTensor(nullptr, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr) == nullptr);
    CHECK(r.Handle(Shape(65, 1), ACL_FLOAT, nullptr) == nullptr);
    CHECK(r.Handle({4}, ACL_INT4, nullptr, ACL_FORMAT_ND, 1) == nullptr);
    CHECK(r.Handle({4}, ACL_FLOAT, nullptr, ACL_FORMAT_ND, INT64_MAX) == nullptr);
    CHECK(r.Handle({4}, ACL_FLOAT, nullptr, ACL_FORMAT_ND, -1) == nullptr);
    CHECK_CONTAINS(aclGetRecentErrMsg(), "aclCreateTensor: offset is -1");
}

TEST(AReusedOperationKeepsItsParameterAndTakesNewAddresses)
{
    Router r;
    CHECK_OK(r.Plan(r.Rows(0)));
    const atb::Operation *first = r.op;
    CHECK_OK(AtbFusedAddTopkDiv(r.Allocate(r.workspaceSize), r.workspaceSize, r.op, r.context));
    r.Wait();
    CHECK(Read(r.indices.tensor) == Values{2, 1});

    CHECK_OK(r.Plan(r.Rows(1), 3));
    CHECK(r.op == first);
    r.Finish(AtbFusedAddTopkDiv);
    CHECK(Read(r.indices.tensor) == Values{1, 3});
}

TEST(Refusals)
{
    Router r;
    CHECK_FAILS(r.Plan(r.Rows(0), 1, &r.workspaceSize, nullptr), atb::ERROR_INVALID_OPERATION_ADDR, "op is null");
    CHECK_FAILS(r.Plan(r.Rows(0), 1, nullptr, &r.op), atb::ERROR_INVALID_PARAM, "workspaceSize is null");
    CHECK_EQ(r.Plan(r.Rows(0), 0), atb::ERROR_INVALID_PARAM);
    CHECK(r.op == nullptr);
    CHECK_EQ(r.Plan(nullptr), atb::ERROR_INVALID_TENSOR_DIM);
    CHECK_FAILS(r.Plan(r.Unused()), atb::ERROR_INVALID_TENSOR_DIM, "use at most 8 dimensions");
    for (const auto call : {AtbFusedAddTopkDiv, AtbMLA, AtbMLAPreFill, AtbMLAPreprocess, AtbPagedCacheLoad, AtbRingMLA,
                            AtbSelfAttentionPrefixEncoder}) {
        CHECK_FAILS(call(nullptr, 0, nullptr, r.context), atb::ERROR_INVALID_OPERATION_ADDR, "op is null");
    }
}

TEST(ARefusedViewCancelsTheEarlierPlan)
{
    Router r;
    CHECK_OK(r.Plan(r.Rows(0)));
    CHECK_FAILS(r.Plan(r.Rows(0, {1, 2})), atb::ERROR_INVALID_PARAM, "input 0 has shape [2, 4] and strides [1, 2]");
    CHECK_FAILS(AtbFusedAddTopkDiv(r.Allocate(r.workspaceSize), r.workspaceSize, r.op, r.context),
                atb::ERROR_INVALID_PARAM, "needs a successful Setup");
}
