// The chip that the devices stand in for.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace atb_py::runtime {

constexpr uint32_t UB_BYTES = 192 * 1024;
constexpr uint32_t L1_BYTES = 512 * 1024;
constexpr uint32_t L0A_BYTES = 64 * 1024;
constexpr uint32_t L0B_BYTES = 64 * 1024;
constexpr uint32_t L0C_BYTES = 128 * 1024;

struct Soc {
    const char *name;
    uint32_t cubeCores;
    uint32_t vectorCores;
    uint64_t l2Bytes;
    uint64_t hbmBytes;
};

/// The chip that ATB_SOC names; Ascend910B4 by default.
const Soc &CurrentSoc();

} // namespace atb_py::runtime
#pragma GCC visibility pop
