#include "ops/layout/views.h"

#include "host/layout/strided_copy.h"

namespace atb {

void RequireAxis(const char *field, int64_t axis, const Desc &tensor)
{
    ATB_REQUIRE(axis >= 0 && axis < tensor.Rank(), ERROR_INVALID_PARAM, "{} is {}, but {} has shape {}; use 0 to {}",
                field, axis, tensor.name, tensor.shape, tensor.Rank() - 1);
}

int64_t WrapAxis(const char *field, int64_t axis, const Desc &tensor)
{
    const int64_t rank = tensor.Rank();
    ATB_REQUIRE(axis >= -rank && axis < rank, ERROR_INVALID_PARAM, "{} is {}, but {} has shape {}; use {} to {}", field,
                axis, tensor.name, tensor.shape, -rank, rank - 1);
    return axis < 0 ? axis + rank : axis;
}

Shape StridesOf(const Shape &extents)
{
    Shape strides(extents.size(), 1);
    for (size_t axis = extents.size(); axis-- > 1;) {
        strides[axis - 1] = strides[axis] * extents[axis];
    }
    return strides;
}

StridedView ViewFrom(const Desc &tensor, const Shape &corner)
{
    StridedView view{tensor.name, StridesOf(tensor.Extents())};
    for (size_t axis = 0; axis < corner.size(); ++axis) {
        view.offset += corner[axis] * view.strides[axis];
    }
    return view;
}

int64_t ReachOf(const Shape &extents, const Shape &strides, int64_t offset)
{
    int64_t reach = 0;
    bool overflows = __builtin_add_overflow(offset, 1, &reach);
    for (size_t axis = 0; axis < extents.size(); ++axis) {
        int64_t span = 0;
        overflows |= __builtin_mul_overflow(extents[axis] - 1, strides[axis], &span);
        overflows |= __builtin_add_overflow(reach, span, &reach);
    }
    return overflows ? INT64_MAX : reach;
}

void AddCopy(KernelPlan &plan, aclDataType dtype, const Shape &extents, const StridedView &from, const StridedView &to)
{
    kernels::Box box;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
        box.push_back({extents[axis], from.strides[axis], to.strides[axis]});
    }
    const kernels::StridedCopyTiling tiling(ElementBytes(dtype), box, from.offset, to.offset);
    plan.Add("StridedCopyKernel", tiling, tiling.runs.Blocks(), {from.tensor}, {to.tensor});
}

} // namespace atb
