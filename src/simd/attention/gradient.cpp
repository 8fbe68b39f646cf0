#include "simd/attention/gradient_state.h"

namespace atb_py::simd {
namespace {

const GradientLoops &Loops()
{
#ifdef __x86_64__
    if (InstructionSet() >= Isa::Avx512Bf16) {
        return avx512_bf16::GradientPairLoops();
    }
#endif
    return AttentionGradients();
}

} // namespace

GradientTile::GradientTile() : state_(new GradientState) {}
GradientTile::~GradientTile() = default;

void GradientTile::Begin(const GradientKeys &keys)
{
    state_->given = keys;
    Loops().begin(*state_);
}

void GradientTile::Absorb(const GradientQueries &queries) { Loops().absorb(*state_, queries); }

void GradientTile::Finish(StridedRows<BFloat16> keyGradients, StridedRows<BFloat16> valueGradients)
{
    Loops().give(state_->keySums, state_->given.keySize, keyGradients);
    Loops().give(state_->valueSums, state_->given.valueSize, valueGradients);
}

} // namespace atb_py::simd
