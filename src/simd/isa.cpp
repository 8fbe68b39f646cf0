#include "simd/isa.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace atb_py::simd {
namespace {

constexpr const char *kNames[] = {"baseline", "avx2", "avx512", "avx512_vnni", "avx512_bf16", "neon_dot"};

#ifdef __x86_64__
// Not every supported compiler's __builtin_cpu_supports knows this one.
bool HasF16c()
{
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}

Isa WidestOnThisCpu()
{
    __builtin_cpu_init();
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2") &&
          HasF16c())) {
        return Isa::Baseline;
    }
    if (!(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))) {
        return Isa::Avx2;
    }
    if (!__builtin_cpu_supports("avx512vnni")) {
        return Isa::Avx512;
    }
    // Intel's vdpbf16ps is slower than the two FMAs that it replaces.
    return __builtin_cpu_supports("avx512bf16") && !__builtin_cpu_is("intel") ? Isa::Avx512Bf16 : Isa::Avx512Vnni;
}
#else
Isa WidestOnThisCpu() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? Isa::NeonDot : Isa::Baseline; }
#endif

Isa Capped(Isa widest)
{
    const char *value = std::getenv("ATB_ISA");
    if (value == nullptr || *value == '\0') {
        return widest;
    }
    std::string choices;
    for (size_t i = 0; i < std::size(kNames); ++i) {
        if (strcasecmp(value, kNames[i]) == 0) {
            const auto cap = static_cast<Isa>(i);
            return (cap == Isa::NeonDot) == (widest == Isa::NeonDot) ? std::min(cap, widest) : Isa::Baseline;
        }
        choices += (i == 0 ? "" : ", ") + std::string(kNames[i]);
    }
    throw std::invalid_argument("ATB_ISA is '" + std::string(value) + "'; unset it or use one of " + choices);
}

} // namespace

Isa InstructionSet()
{
    static const Isa chosen = Capped(WidestOnThisCpu());
    return chosen;
}

const char *InstructionSetName() { return kNames[static_cast<size_t>(InstructionSet())]; }

} // namespace atb_py::simd
