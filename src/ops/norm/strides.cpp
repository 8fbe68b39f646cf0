#include "ops/norm/norm_plan.h"

namespace atb {

void CheckStrideShapes(In in)
{
    in["strides"].RequireShape({in["x"].Rank()}, ERROR_INVALID_TENSOR_DIM);
    in["offset"].RequireShape({1}, ERROR_INVALID_TENSOR_DIM);
}

void ReadThroughStrides(NormTiling &t, int64_t axes, In in, KernelPlan &plan)
{
    constexpr int64_t MAX_ELEMENTS = int64_t{1} << 37;
    const Desc &x = in["x"];
    const std::vector<int64_t> strides = in.Host("strides");
    t.offset = in.Host("offset")[0];
    ATB_REQUIRE(t.offset >= 0 && t.offset < MAX_ELEMENTS, ERROR_INVALID_PARAM,
                "offset is {}; it must be at least 0 and lie within the buffer of x", t.offset);
    int64_t last = t.offset;
    bool rowsAreContiguous = true;
    for (int64_t axis = x.Rank() - 1; axis >= 0; --axis) {
        if (x[axis] == 1) {
            continue;
        }
        ATB_REQUIRE(strides[axis] >= 0 && strides[axis] <= MAX_ELEMENTS / (x[axis] - 1), ERROR_INVALID_PARAM,
                    "strides is {}; each must be at least 0 and stay within the buffer of x", strides);
        last += strides[axis] * (x[axis] - 1);
        const bool inRow = axis >= x.Rank() - axes;
        (inRow ? t.columnAxes : t.rowAxes).push_back({x[axis], strides[axis]});
        rowsAreContiguous = rowsAreContiguous && (!inRow || strides[axis] == x.Product(axis + 1, x.Rank()));
    }
    if (rowsAreContiguous) {
        t.columnAxes.clear();
    }
    plan.RequireBytes("x", (last + 1) * ElementBytes(x.dtype));
}

} // namespace atb
