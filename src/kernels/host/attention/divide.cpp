// Cuts attention into tasks. Keys are split by the shapes alone, so that the thread count changes no sum.
#include <algorithm>

#include "host/attention/attention.h"
#include "host/common.h"
#include "mki/utils/math/math.h"
#include "runtime/thread_pool.h"

namespace atb::kernels {
namespace {

using Mki::Utils::CeilDiv;
using Mki::Utils::RoundUp;
using simd::AttentionTile;

constexpr int64_t MAX_PARTS = 16, TASKS_PER_THREAD = 4;
/// Streaming tasks take several heads, since neighbouring heads share pages of memory.
constexpr int64_t MAX_STREAMED_HEADS = 8;
/// A tile's queries and sums should stay in the second-level cache.
constexpr int64_t MAX_TILE_ELEMENTS = 144 * 1024;
/// Tiles that are cut at multiples of this many rows give the same bits.
constexpr int64_t ROW_UNIT = 64;
/// Less than this many elements of keys and values are not worth a task of their own.
constexpr int64_t MIN_PART_ELEMENTS = 32 * 1024, MIN_PART_KEYS = 128;
/// Nor are fewer keys than this for each row whose partial result must be stored and merged.
constexpr int64_t KEYS_PER_ROW = 8;

int64_t KeyElements(const AttentionProblem &problem)
{
    return static_cast<int64_t>(problem.rule.key.width + problem.rule.rope.width + problem.rule.value.width);
}

int64_t RowsPerTile(const AttentionProblem &problem)
{
    int64_t rows = simd::kMaxQueryRows;
    while (rows > ROW_UNIT && rows * KeyElements(problem) > MAX_TILE_ELEMENTS) {
        rows /= 2;
    }
    return rows;
}

void AddSequenceTasks(const AttentionProblem &problem, size_t index, int64_t tileRows,
                      std::vector<AttentionTask> &tasks)
{
    const AttentionSequence &sequence = problem.sequences[index];
    const int64_t group = problem.Group(), rows = sequence.queries * group,
                  kvHeads = sequence.onlyKvHead >= 0 ? 1 : problem.kvHeads;
    const int64_t headsPerTask =
        AttentionTile::Streams(problem.rule, rows) ? CeilDiv(kvHeads, CeilDiv(kvHeads, MAX_STREAMED_HEADS)) : 1;
    int64_t firstKey = 0, endKey = 0;
    if (sequence.endSegment > sequence.firstSegment) {
        const KeySegment &last = problem.segments[sequence.endSegment - 1];
        firstKey = problem.segments[sequence.firstSegment].position;
        endKey = last.position + last.count;
    }
    for (int64_t head = 0; head < kvHeads; head += headsPerTask) {
        for (int64_t row = 0; row < rows; row += tileRows) {
            const int64_t count = std::min(tileRows, rows - row);
            const int64_t first = std::max(firstKey, problem.FirstKey(sequence, row / group));
            const int64_t end = std::min(endKey, problem.EndKey(sequence, (row + count - 1) / group));
            tasks.push_back({index, std::max<int64_t>(sequence.onlyKvHead, 0) + head,
                             std::min(headsPerTask, kvHeads - head), row, count, first, std::max(first, end)});
        }
    }
}

/// Reading a key costs about as much as this many rows' arithmetic on it.
constexpr double READING_ROWS = 8;

double WorkOf(const AttentionTask &task)
{
    return static_cast<double>(task.endKey - task.firstKey + 1) * task.kvHeads * (task.rows + READING_ROWS);
}

/// A power of two, which suits the usual thread counts.
int64_t PartsOf(const AttentionProblem &problem, const AttentionTask &task, double allWork)
{
    if (problem.rule.quantisesWeights) {
        return 1; // The rounding of each weight depends on the maximum over all keys.
    }
    const int64_t keys = task.endKey - task.firstKey;
    const int64_t most =
        std::min({static_cast<int64_t>(WorkOf(task) * MAX_PARTS / allWork), keys / MIN_PART_KEYS,
                  keys / (task.rows * KEYS_PER_ROW), keys * task.kvHeads * KeyElements(problem) / MIN_PART_ELEMENTS});
    int64_t parts = 1;
    while (parts * 2 <= most) {
        parts *= 2;
    }
    return parts;
}

/// Adds a task, cut by heads or by rows if it is more than `share`.
void AddInPieces(AttentionProblem &problem, const AttentionTask &task, double share)
{
    const auto pieces = static_cast<int64_t>(std::min<double>(WorkOf(task) / share + 0.5, simd::kMaxQueryRows));
    const int64_t heads = CeilDiv(task.kvHeads, std::max<int64_t>(pieces, 1));
    const int64_t rows = RoundUp(CeilDiv(task.rows, std::max<int64_t>(pieces, 1)), ROW_UNIT);
    for (int64_t head = 0; head < task.kvHeads; head += heads) {
        for (int64_t row = 0; row < task.rows;) {
            AttentionTask piece = task;
            piece.firstKvHead += head;
            piece.kvHeads = std::min(heads, task.kvHeads - head);
            piece.firstRow += row;
            // A few last rows stay with the others, since on their own they would be summed in another order.
            const int64_t rest = task.rows - row;
            piece.rows = rest <= rows || AttentionTile::Streams(problem.rule, rest - rows) ? rest : rows;
            piece.partialRow += head * task.rows + row;
            problem.tasks.push_back(piece);
            row += piece.rows;
        }
    }
}

} // namespace

int64_t DivideAttention(AttentionProblem &problem)
{
    std::vector<AttentionTask> whole;
    const int64_t tileRows = RowsPerTile(problem);
    for (size_t index = 0; index < problem.sequences.size(); ++index) {
        AddSequenceTasks(problem, index, tileRows, whole);
    }
    double allWork = 0;
    for (const AttentionTask &task : whole) {
        allWork += WorkOf(task);
    }
    // The longest tasks of a head go first, so that the threads end together, and heads stay together for the caches.
    std::reverse(whole.begin(), whole.end());

    const int64_t threads = atb_py::runtime::ThreadCount();
    const double leastShare = MIN_PART_ELEMENTS * READING_ROWS / KeyElements(problem);
    const double share = threads == 1 ? allWork : std::max(leastShare, allWork / (threads * TASKS_PER_THREAD));
    int64_t partialRows = 0;
    for (AttentionTask task : whole) {
        task.parts = PartsOf(problem, task, allWork);
        if (task.parts == 1) {
            AddInPieces(problem, task, share);
            continue;
        }
        task.partialRow = partialRows;
        problem.merges.push_back(task);
        const int64_t first = task.firstKey, end = task.endKey;
        const auto boundary = [&](int64_t part) {
            return std::min(end, first + RoundUp((end - first) * part / task.parts, int64_t{16}));
        };
        for (int64_t part = 0; part < task.parts; ++part) {
            task.firstKey = boundary(part);
            task.endKey = boundary(part + 1);
            task.partialRow = partialRows;
            partialRows += task.kvHeads * task.rows;
            AddInPieces(problem, task, share);
        }
    }
    problem.mergeBlocks = std::min(static_cast<int64_t>(problem.merges.size()),
                                   SplitEvenly(partialRows, problem.PartialWidth()).Blocks());
    return partialRows;
}

} // namespace atb::kernels
