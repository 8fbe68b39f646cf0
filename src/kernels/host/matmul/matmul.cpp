#include "host/matmul/matmul.h"

#include "mki/host_kernel.h"

namespace atb::kernels {

ATB_HOST_KERNEL(MatmulKernel, MatmulTiling)
{
    const auto tiles = static_cast<int64_t>(t.tiles.Count());
    const int64_t batch = block / tiles;
    const auto input = [&](size_t index, int64_t step) {
        return args.In(index) == nullptr ? nullptr : args.In(index) + batch * step;
    };
    atb_py::simd::Gemm gemm = t.gemm;
    gemm.a.data = input(0, t.steps.a);
    gemm.b.data = input(1, t.steps.b);
    gemm.c = args.Out(0) + batch * t.steps.c;
    gemm.epilogue.bias = input(2, t.steps.bias);
    gemm.epilogue.columnScales = reinterpret_cast<const float *>(input(3, t.steps.columnScales));
    gemm.epilogue.rowScales = args.In<float>(4);
    gemm.epilogue.addend = t.accumulate ? static_cast<const float *>(gemm.c) : nullptr;
    RunGemmTile(gemm, t.tiles, static_cast<size_t>(block % tiles));
}

} // namespace atb::kernels
