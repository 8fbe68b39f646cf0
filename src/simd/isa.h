// Which instruction set the hot loops run on.
#pragma once

#define ATB_SIMD_API __attribute__((visibility("default")))

namespace atb_py::simd {

/// Baseline is SSE2 or NEON. Each x86 set includes those before it. The last three add dot-product instructions, which
/// only matrix products use.
enum class Isa { Baseline, Avx2, Avx512, Avx512Vnni, Avx512Bf16, NeonDot };

/// The widest that the CPU has, capped by the environment variable ATB_ISA, which is read once. The name of
/// another architecture's set caps at the baseline. Throws std::invalid_argument if ATB_ISA names no instruction set.
ATB_SIMD_API Isa InstructionSet();

/// "baseline", "avx2", "avx512", "avx512_vnni", "avx512_bf16" or "neon_dot". Throws as InstructionSet() does.
ATB_SIMD_API const char *InstructionSetName();

} // namespace atb_py::simd
