// y[i] = x[i] + step * i with tiling key 1, or minus that with key 2.
#pragma once

#include <cstdint>

struct RampParam {
    int32_t step = 1;
    uint64_t tilingKey = 1;
    const char *kernel = "RampKernel";
    bool extraScratch = false;
    uint8_t rsv[8] = {};

    bool operator==(const RampParam &other) const { return step == other.step && tilingKey == other.tilingKey; }
};

struct RampTiling {
    int32_t length;
};
