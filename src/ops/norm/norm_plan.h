// The checks and the plan that the normalisations share.
#pragma once

#include <cmath>

#include "host/elementwise/tiling.h"
#include "host/norm/tiling.h"
#include "ops/op_def.h"

namespace atb {

using kernels::NormResult;
using kernels::NormTiling;

constexpr int64_t WIDEST_DYNAMIC_NORM = 12288;

inline void RequireEpsilon(double epsilon, const char *field)
{
    ATB_REQUIRE(!(std::abs(epsilon) < 2e-38), ERROR_INVALID_PARAM, "{} is {}; its magnitude must be at least 2e-38",
                field, epsilon);
}

inline void RequireUnquantOrInt8(infer::QuantType type)
{
    ATB_REQUIRE(type == infer::QUANT_UNQUANT || type == infer::QUANT_INT8, ERROR_INVALID_PARAM,
                "quantType is {}; use QUANT_UNQUANT or QUANT_INT8", type);
}

inline void RequireSymmetric(infer::DynamicQuantType type)
{
    ATB_REQUIRE(type != infer::DYNAMIC_QUANT_ASYMMETRIC, ERROR_INVALID_PARAM,
                "dynamicQuantType is DYNAMIC_QUANT_ASYMMETRIC; use DYNAMIC_QUANT_SYMMETRIC");
}

template <class NormParam> bool IsDynamic(const NormParam &p)
{
    return p.quantType == infer::QUANT_INT8 && p.dynamicQuantType == infer::DYNAMIC_QUANT_SYMMETRIC;
}

inline void RequireWidthAtMost(const Desc &x, int64_t widest, Status status)
{
    ATB_REQUIRE(x[-1] <= widest, status, "{} has shape {}; its last dimension must be at most {}", x.name, x.shape,
                widest);
}

/// One value for each column of `x`.
inline void RequireOneRow(const Desc &row, const Desc &x)
{
    ATB_REQUIRE(row[-1] == x[-1] && row.Numel() == x[-1], ERROR_INVALID_TENSOR_DIM,
                "{} has shape {}, but x has shape {}; use [{}], or that with leading ones", row.name, row.shape,
                x.shape, x[-1]);
}

inline void RequireTrailingShape(const Desc &part, const Desc &x, int64_t rank)
{
    ATB_REQUIRE(rank <= x.Rank(), ERROR_INVALID_TENSOR_DIM, "{} has shape {}; it must be the last dimensions of x, {}",
                part.name, part.shape, x.shape);
    part.RequireShape({x.shape.dims + x.Rank() - rank, x.shape.dims + x.Rank()}, ERROR_INVALID_TENSOR_DIM);
}

/// The shape of `x` with ones for the last `axes` dimensions.
inline Shape RstdShape(const Desc &x, int64_t axes)
{
    Shape shape = x.Extents();
    std::fill(shape.end() - axes, shape.end(), 1);
    return shape;
}

/// Dynamic quantisation's scales.
inline TensorDesc FloatForEachRow(const Desc &x)
{
    return MakeDesc(ACL_FLOAT, x.Rank() == 1 ? Shape{1} : Shape(x.shape.dims, x.shape.dims + x.Rank() - 1));
}

inline NormTiling TileNorm(const Desc &x, int64_t width, float epsilon)
{
    NormTiling t;
    t.rows = kernels::SplitEvenly(x.Numel() / width, width);
    t.width = width;
    t.options.epsilon = epsilon;
    return t;
}

/// For the operators whose tensors have the usual names. `second` is the name of the second output.
inline void AddNormKernel(const NormTiling &t, In in, KernelPlan &plan, const char *second = "")
{
    const bool isStatic = in.Has("scale");
    plan.Add("NormKernel", t, t.rows.Blocks(),
             {"x", "gamma", "beta", "bias", "residual", "", isStatic ? "scale" : "", isStatic ? "offset" : ""},
             {"y", second});
    if (!in.Has("strides")) {
        for (const char *input : {"x", "residual"}) {
            plan.AllowAliasing("y", input);
            plan.AllowAliasing("resOut", input);
        }
    }
}

/// Makes the kernel read "x" through the host inputs "strides" and "offset". The last `axes` axes form a row.
void ReadThroughStrides(NormTiling &t, int64_t axes, In in, KernelPlan &plan);
void CheckStrideShapes(In in);

} // namespace atb
