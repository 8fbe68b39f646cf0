// Which instruction set the hot loops run on.
#pragma once

#define ATB_SIMD_API __attribute__((visibility("default")))

namespace atb_py::simd {

/// Each includes those before it. Baseline is SSE2 or NEON. The last two differ from Avx512 only in matrix products.
enum class Isa { Baseline, Avx2, Avx512, Avx512Vnni, Avx512Bf16 };

/// The widest that the CPU has, capped by the environment variable ATB_ISA, which is read once.
/// Throws std::invalid_argument if ATB_ISA names no instruction set.
ATB_SIMD_API Isa InstructionSet();

/// "baseline", "avx2", "avx512", "avx512_vnni" or "avx512_bf16". Throws as InstructionSet() does.
ATB_SIMD_API const char *InstructionSetName();

} // namespace atb_py::simd
