// Chooses a tile's loops, and does the bookkeeping around them.
#include "simd/attention/attention.h"

#include <algorithm>
#include <cfloat>
#include <functional>

#include "simd/attention/state.h"
#include "simd/convert/convert.h"
#include "simd/gemm/tile.h"
#include "simd/per_thread.h"

namespace atb_py::simd {
namespace {

constexpr size_t kRowsAhead = 10;

/// Null unless the CPU multiplies pairs of bfloat16, and that type holds every operand exactly, as it does int8.
const TileLoops *PairLoops([[maybe_unused]] const AttentionRule &rule)
{
#ifdef __x86_64__
    const bool hasHalves =
        rule.queryType == ElementType::Float16 || (rule.rope.width > 0 && rule.rope.type == ElementType::Float16);
    if (!hasHalves && !rule.dequantises && InstructionSet() >= Isa::Avx512Bf16) {
        return &avx512_bf16::BlockedPairLoops();
    }
#endif
    return nullptr;
}

AttentionScratch &ThreadScratch()
{
    // Left uninitialised, so that small heads touch few pages.
    return PerThread<AttentionScratch>();
}

void SetTerms(RowTerms &terms, size_t index, const QueryRow &row)
{
    terms.max[index] = -FLT_MAX; // Finite, so that a hidden score less the maximum is never NaN.
    terms.sum[index] = 0;
    terms.keyScale[index] = row.keyScale;
    terms.scale[index] = row.scale;
    terms.slope[index] = row.slope;
    terms.weightScale[index] = row.weightScale;
    terms.firstKey[index] = row.firstKey;
    terms.endKey[index] = row.endKey;
    terms.position[index] = row.position;
    terms.mask[index] = row.mask;
}

/// The rows of a head are far apart, where the processor does not look ahead by itself.
void FetchQuery(const HeadLayout &layout, const QueryRow &row)
{
    constexpr size_t kLineBytes = 64;
    for (size_t byte = 0; byte < layout.width * SizeOf(layout.type); byte += kLineBytes) {
        __builtin_prefetch(static_cast<const char *>(row.query) + byte);
    }
}

void StageQuery(const TileState &tile, const HeadLayout &layout, const QueryRow &row, uint32_t *words)
{
    const AttentionRule &rule = *tile.rule;
    const void *query = row.query;
    float *widened = tile.scratch->results, *scaled = widened + kMaxHeadSize;
    if (rule.queryScale != 1) {
        Convert().Row(rule.queryType, ElementType::Float32)(query, widened, layout.width);
        MixRow(scaled, rule.queryType, layout.width, widened, rule.queryScale);
        query = scaled;
    }
    if (rule.dequantises) {
        Convert().Row(rule.queryType, ElementType::Float32)(query, widened, layout.width);
        std::transform(widened, widened + layout.width, tile.channels.keyScales, widened, std::multiplies<>());
        tile.loops->stage({ElementType::Float32, layout.width}, widened, 1, words);
    } else {
        tile.loops->stage(layout, query, 1, words);
    }
    if (rule.rope.width > 0) {
        tile.loops->stage({rule.rope.type, rule.rope.width}, row.rope, 1, words + tile.keyChunks * kChunkStride);
    }
}

} // namespace

AttentionTile::AttentionTile() : state_(new TileState) {}
AttentionTile::AttentionTile(AttentionTile &&other) noexcept = default;
AttentionTile::~AttentionTile() = default;

bool AttentionTile::Streams(const AttentionRule &rule, size_t rows)
{
    return rows <= (PairLoops(rule) != nullptr ? 6 : 12);
}

void AttentionTile::Begin(const AttentionRule &rule, const QueryRow *rows, size_t count, const ChannelScales &channels)
{
    TileState &tile = *state_;
    const bool streams = Streams(rule, count);
    const TileLoops *pairs = PairLoops(rule);
    tile.rule = &rule;
    tile.channels = channels;
    tile.loops = streams ? &Attentions().streaming : pairs != nullptr ? pairs : &Attentions().blocked;
    tile.scratch = &ThreadScratch();
    tile.rows = count;
    tile.largestQuery = -1;
    const size_t chunkElements = kChunkWords * tile.loops->elementsPerWord;
    tile.keyChunks = DivideUp(rule.key.width, chunkElements);
    tile.chunks = tile.keyChunks + DivideUp(rule.rope.width, chunkElements);
    tile.valueWords = RoundUp(rule.value.width, kChunkWords);
    tile.defersScale = !streams && !rule.hasOffsets && !rule.clamps && rule.maskFactor == 0 &&
                       rule.alibi == Alibi::None &&
                       std::all_of(rows, rows + count, [](const QueryRow &row) { return row.scale > 0x1p-60f; });

    // Blocked loops work on whole vectors of rows. The rows that fill them up see no key.
    const size_t padded = streams ? count : RoundUp(count, kChunkWords);
    const size_t queryChunks = padded * tile.chunks, sumChunks = padded * tile.valueWords / kChunkWords;
    tile.memory.resize(std::max(tile.memory.size(), queryChunks + sumChunks));
    std::fill_n(tile.memory.data() + queryChunks, sumChunks, TileState::Chunk{});
    tile.queries = reinterpret_cast<uint32_t *>(tile.memory.data());
    tile.sums = reinterpret_cast<float *>(tile.memory.data() + queryChunks);
    const HeadLayout queryLayout{rule.queryType, rule.key.width};
    for (size_t row = 0; row < padded; ++row) {
        FetchQuery(queryLayout, rows[std::min(row + kRowsAhead, count - 1)]);
        SetTerms(tile.terms, row, row < count ? rows[row] : QueryRow{});
        StageQuery(tile, queryLayout, rows[std::min(row, count - 1)],
                   tile.scratch->keys + row % kChunkWords * kChunkWords);
        if (row % kChunkWords == kChunkWords - 1 || row == padded - 1) {
            tile.loops->takeQueries(tile, row - row % kChunkWords);
        }
    }
}

void AttentionTile::Survey(const KeyRun &run, const KeyRun *next) { state_->loops->absorb(*state_, run, next, true); }
void AttentionTile::Absorb(const KeyRun &run, const KeyRun *next) { state_->loops->absorb(*state_, run, next, false); }

AttentionResult AttentionTile::Result(size_t row)
{
    TileState &tile = *state_;
    if (row % kChunkWords == 0) {
        tile.loops->giveValues(tile, row);
    }
    const RowTerms &terms = tile.terms;
    float *values = tile.scratch->results + row % kChunkWords * tile.valueWords;
    for (size_t i = 0; tile.rule->dequantises && i < tile.rule->value.width; ++i) {
        values[i] = (values[i] + tile.channels.valueOffsets[i] * terms.sum[row]) * tile.channels.valueScales[i];
    }
    const bool lacksScale = tile.defersScale && terms.sum[row] != 0;
    return {lacksScale ? terms.max[row] * terms.scale[row] : terms.max[row], terms.sum[row], values};
}

void MixRow(void *target, ElementType type, size_t count, const float *source, float weight, const void *addend,
            float addendWeight)
{
    Attentions().mix(target, type, count, source, weight, addend, addendWeight);
}

} // namespace atb_py::simd
