// Takes every kind of argument: a constant among the tensors, zeroed scratch, and the tiling.
#include "kernel_operator.h"
#include "ramp.h"

extern "C" __global__ __aicore__ void ramp(__gm__ int32_t *x, __gm__ int32_t *step, __gm__ uint32_t *y,
                                           __gm__ int32_t *total, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(RampTiling, data, tiling);
    for (int32_t i = 0; i < data.length; ++i) {
        if (TILING_KEY_IS(1)) {
            y[i] = static_cast<uint32_t>(x[i]) + *total;
        } else if (TILING_KEY_IS(2)) {
            y[i] = static_cast<uint32_t>(x[i]) - *total;
        }
        *total += *step;
    }
}
