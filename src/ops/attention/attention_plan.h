// Describes an operator's attention to the one set of kernels. An operator that uses it lists AttentionKernel and
// AttentionMergeKernel in op_list.yaml, and AttentionCheckKernel if its keys are paged or in layers.
#pragma once

#include "host/attention/attention.h"
#include "ops/attention/mask_checks.h"
#include "ops/op_def.h"

namespace atb {

using kernels::AttentionSequence;
using kernels::KeySegment;

/// The factor on a mask whose 1 hides a key.
constexpr float HIDING_FACTOR = -3e38f;
/// Positions must fit 32 bits with room for their sums.
constexpr int64_t MAX_SEQUENCE_LENGTH = int64_t{1} << 30;

/// A tensor as rows of `width` elements, one for each token and head.
struct Heads {
    /// [batch, tokens, heads, width], or without the batch.
    static Heads ByToken(const Desc &tensor, int64_t heads, int64_t width, int64_t tokens = 0);
    /// [..., batch, heads, tokens, width]
    static Heads ByHead(const Desc &tensor);
    /// [blocks, width / c, tokens, c], of one head.
    static Heads Nz(const Desc &tensor);

    /// The first `newWidth` elements of each row.
    Heads Leading(int64_t newWidth) const { return {name, dtype, newWidth, strides, blockBytes}; }

    const char *name;
    aclDataType dtype;
    int64_t width;
    kernels::RowStrides strides;
    int64_t blockBytes = 32;
};

class AttentionPlan {
public:
    AttentionPlan(KernelPlan &plan, int64_t heads, int64_t kvHeads, float scale);

    void SetTensors(const Heads &query, const Heads &key, const Heads &value, const Heads &output);
    void SetRope(const Heads &query, const Heads &key);
    /// After SetTensors. Segments then name rows of `tables`.
    void SetPages(const Desc &tables, int64_t blocks, int64_t blockSize);
    /// Reads the last two dimensions by query and key, and those before them by head or sequence; a rank-3 mask by
    /// head if `byHead`. Throws ERROR_RT_FAIL unless it has `rows` and `columns` for each of `batch` sequences.
    void SetMask(const Desc &mask, float factor, bool byHead, int64_t batch, int64_t rows, int64_t columns);
    void Bind(kernels::AttentionInput slot, const char *name) { inputs_[slot] = name; }
    void Bind(kernels::AttentionOutput slot, const char *name) { outputs_[slot] = name; }

    /// After SetTensors, for keys and values that come from AddListed alone.
    void ExpectLists() { inputs_[kernels::KEY] = inputs_[kernels::VALUE] = {}; }
    /// Entry `index` of two inputs that are lists of tensors, as the source of a segment of `tokens` tokens.
    size_t AddListed(In in, const char *keys, const char *values, int64_t index, int64_t tokens);
    /// Begins a sequence, which sees the keys that are added after it.
    void AddSequence(AttentionSequence sequence);
    void AddKeys(const KeySegment &segment);
    /// Adds queries from `token` on that are otherwise like those of the latest sequence.
    void RepeatSequence(int64_t token);
    /// The first `count` keys of row `row` of the block tables, as `lengths[row]` has asked.
    void AddPagedKeys(int64_t row, int64_t count, const char *lengths);
    /// Output rows that belong to no sequence become zero.
    void AddPadding(int64_t batch, int64_t token, int64_t endToken) { AddSequence({batch, token, endToken - token}); }

    /// Adds the kernel that checks the block tables or the layer.
    void LaunchCheck();
    void Launch();

private:
    KernelPlan &plan_;
    std::shared_ptr<kernels::AttentionProblem> tiling_;
    Operands inputs_, outputs_;

public:
    kernels::AttentionProblem &problem;
};

template <class Param> int64_t KvHeadsOf(const Param &p) { return p.kvHeadNum > 0 ? p.kvHeadNum : p.headNum; }

/// Throws ERROR_INVALID_PARAM unless there are heads, and the key heads divide them or are 0.
void RequireHeadCounts(int32_t headNum, int32_t kvHeadNum);
void RequireEnumUpTo(const char *field, int value, int last);
/// Throws ERROR_INVALID_PARAM if `condition` holds: `feature` does not go with `other`.
void RefuseTogether(bool condition, const char *feature, const char *other);
/// For quantised inputs, whose result is of the type that the parameter names.
void RequireFloatOutput(aclDataType outDataType);
void RequireOutputTypedMask(In in, aclDataType outDataType);

/// A host input's values. A negative one throws `status`.
std::vector<int64_t> LengthsOf(In in, const char *name, Status status = ERROR_INVALID_PARAM);
int64_t Longest(const std::vector<int64_t> &lengths);
/// Throws unless the lengths, from the input `name`, add up to at most the `tokens` of `tensor`.
void RequireTokens(const std::vector<int64_t> &lengths, const char *name, const Desc &tensor, int64_t tokens);
/// Throws unless each length is at most the `tokens` that `tensor` has for a sequence.
void RequireEachWithin(const std::vector<int64_t> &lengths, const char *name, const Desc &tensor, int64_t tokens);

/// If unused input is refused, throws unless the lengths add up to all the `tokens` of `tensor`.
void RequireTokensUsed(In in, const std::vector<int64_t> &lengths, const char *name, const Desc &tensor,
                       int64_t tokens);
/// If unused input is refused, throws unless each sequence has keys, and one row of `query` and of `blockTables`.
void RequireDecodedRowsUsed(In in, const std::vector<int64_t> &contextLens);

/// From a host input of shape [batch], or [2, batch] with the queries' lengths first.
struct PairedLengths {
    PairedLengths(In in, const char *name, Status negativeStatus = ERROR_INVALID_PARAM);

    std::vector<int64_t> queries, keys;
};

/// Takes the keys from the sequences that `batchRunStatus` switches off. They keep their query rows, unless the running
/// ones would then not fit `tokens`.
void DropIdleSequences(In in, int64_t tokens, std::vector<int64_t> &queries, std::vector<int64_t> &keys);

} // namespace atb
