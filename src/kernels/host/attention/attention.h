// The tiling of the kernels behind every attention operator: where the tensors' rows lie, and who sees which keys.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "simd/attention/attention.h"

namespace atb::kernels {

/// The kernels' inputs. Each source of keys and values after the first adds two more at the end.
enum AttentionInput : size_t {
    QUERY,
    QUERY_ROPE,
    KEY_ROPE,
    MASK,
    BLOCK_TABLES,
    LAYER_ID,
    SLOPES,
    LOG_N,
    KEY_DESCALE,
    VALUE_DESCALE,
    VALUE_OFFSET,
    WEIGHT_SCALE,
    SLOT_OFFSETS,
    PREVIOUS_OUTPUT,
    PREVIOUS_LOG_SUM,
    KEY,
    VALUE,
};

enum AttentionOutput : size_t { OUTPUT, LOG_SUM, SCORE_MAX, WEIGHT_SUM, PARTIALS };

/// Where a tensor's rows start, in elements. In a paged cache a batch is a block.
struct RowStrides {
    int64_t batch = 0, token = 0, head = 0;
    int64_t layer = 0;

    int64_t At(int64_t batchIndex, int64_t tokenIndex, int64_t headIndex) const
    {
        return batchIndex * batch + tokenIndex * token + headIndex * head;
    }
};

/// Consecutive keys and values. In a paged cache `batch` is a row of the block tables.
struct KeySegment {
    int64_t batch = 0, token = 0;
    int64_t position = 0, count = 0;
    size_t source = 0;
};

/// Consecutive queries and the keys that they attend to.
struct AttentionSequence {
    int64_t batch = 0, token = 0, queries = 0;
    int64_t index = 0;     ///< Its place in the mask and in logN.
    int64_t maskRow = 0;   ///< Of the first query.
    int64_t position = 0;  ///< Of the first query among the keys.
    bool isCausal = false; ///< A query sees no key after its own position.
    int64_t window = 0;    ///< If not 0, nor more than this many up to it.
    int64_t onlyKvHead = -1;
    size_t firstSegment = 0, endSegment = 0; ///< Their positions rise.
};

/// One block's share. A row is a query of one head; the rows of a key head are ordered by token, then by head.
struct AttentionTask {
    size_t sequence;
    int64_t firstKvHead, kvHeads, firstRow, rows, firstKey, endKey;
    /// Tasks that split the keys of the same rows leave `parts` results one after another, from this row of PARTIALS.
    int64_t parts = 1, partialRow = 0;
};

enum class LogN { None, ByPosition, BySequence };

struct AttentionProblem {
    atb_py::simd::AttentionRule rule;
    int64_t heads = 0, kvHeads = 0;
    float scale = 1;
    LogN logN = LogN::None;
    /// WEIGHT_SCALE is the step between quantised weights, which is undone in the result, rather than a factor on them.
    bool weightScaleIsStep = false;
    /// MASK is a left-aligned ALiBi tile, whose direction gives the slopes their sign.
    bool tileSignsSlopes = false;
    /// MASK is a triangle for a negative factor. If it hides with -inf, it adds +inf, which makes the results NaN.
    bool probesMask = false;
    /// A causal sequence drops keys in blocks of this many, a power of 2. More than 1 leaves the diagonal's blocks to
    /// the mask.
    int64_t causalUnit = 1;
    /// If not 0, the mask has only this many columns, and each further such stretch of keys reads that many rows up.
    int64_t maskPeriod = 0;
    bool keylessLogSumIsZero = false;
    RowStrides query, queryRope, key, keyRope, value, output, mask, statistics;
    int64_t blockSize = 0, blocks = 0, tableWidth = 0; ///< All 0 unless the keys are paged.
    int64_t layers = 0;
    std::vector<AttentionSequence> sequences;
    std::vector<KeySegment> segments;
    std::vector<AttentionTask> tasks;
    std::vector<AttentionTask> merges; ///< One for each set of rows whose keys are split.
    int64_t mergeBlocks = 0;

    int64_t Group() const { return heads / kvHeads; }
    /// A partial result is a row's values, its maximum and its sum.
    int64_t PartialWidth() const { return static_cast<int64_t>(rule.value.width) + 2; }

    int64_t EndKey(const AttentionSequence &sequence, int64_t queryIndex) const
    {
        if (!sequence.isCausal) {
            return std::numeric_limits<int32_t>::max();
        }
        return (sequence.position + queryIndex + causalUnit) & -causalUnit;
    }

    int64_t FirstKey(const AttentionSequence &sequence, int64_t queryIndex) const
    {
        return sequence.window > 0 ? sequence.position + queryIndex + 1 - sequence.window : 0;
    }
};

/// An operator's kernels share one.
using AttentionTiling = std::shared_ptr<const AttentionProblem>;

/// Fills `tasks` and `merges`. Returns the rows that PARTIALS needs.
int64_t DivideAttention(AttentionProblem &problem);

} // namespace atb::kernels
