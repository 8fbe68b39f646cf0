// From token ids to heads: Gather looks up fused rows, Split parts them, and Transpose puts the heads first.
#include "../demo_util.h"

static atb::Status LookUpHeads(atb::Context *context, aclrtStream stream, bool &correct)
{
    const int64_t vocabulary = 20, heads = 3, headSize = 16, queryWidth = heads * headSize;
    const int64_t width = queryWidth + headSize;
    const std::vector<int32_t> ids = {7, 0, 19, 7, 3};
    const int64_t tokens = ids.size();

    // Each element is its own position, which float16 holds exactly.
    std::vector<float> tableValues(vocabulary * width), queryValues, keyValues;
    std::iota(tableValues.begin(), tableValues.end(), 0.0f);
    for (int64_t head = 0; head <= heads; ++head) {
        std::vector<float> &values = head < heads ? queryValues : keyValues;
        for (const int32_t id : ids) {
            const float *start = &tableValues[id * width + head * headSize];
            values.insert(values.end(), start, start + headSize);
        }
    }

    atb::Tensor table, indices, rows, query, key, byHead;
    CHECK_STATUS(
        CreateTensorFromVector(context, stream, tableValues, ACL_FLOAT16, ACL_FORMAT_ND, {vocabulary, width}, table));
    CHECK_STATUS(CreateTensorFromVector(context, stream, ids, ACL_INT32, ACL_FORMAT_ND, {tokens}, indices));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {tokens, width}, rows));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {tokens, queryWidth}, query));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {tokens, headSize}, key));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {heads, tokens, headSize}, byHead));

    CHECK_STATUS(demo::RunOnce(atb::infer::GatherParam(), {{table, indices}, {rows}}, context, stream));

    atb::infer::SplitParam split;
    split.splitDim = 1;
    split.splitSizes = {queryWidth, headSize};
    CHECK_STATUS(demo::RunOnce(split, {{rows}, {query, key}}, context, stream));

    // A reshape is only another descriptor for the same memory.
    query.desc.shape = {{tokens, heads, headSize}, 3};
    atb::infer::TransposeParam transpose;
    transpose.perm = {1, 0, 2};
    CHECK_STATUS(demo::RunOnce(transpose, {{query}, {byHead}}, context, stream));

    correct = demo::HoldsNearly(context, stream, byHead, queryValues, 0) &&
              demo::HoldsNearly(context, stream, key, keyValues, 0);
    return demo::Free(
        {table.deviceData, indices.deviceData, rows.deviceData, query.deviceData, key.deviceData, byHead.deviceData});
}

int main() { return demo::Main("Layout", LookUpHeads); }
