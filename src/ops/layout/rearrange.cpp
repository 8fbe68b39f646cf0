// The operators that are one or a few strided copies.
#include <numeric>

#include "host/layout/strided_copy.h"
#include "ops/layout/views.h"
#include "ops/op_def.h"

namespace atb {
namespace {

/// Copies `pieces`, which follow one another along `axis`, out of `whole` or into it.
void PlanPieces(const Desc &whole, const std::vector<Desc> &pieces, int64_t axis, bool joins, KernelPlan &plan)
{
    const int64_t rows = whole.Product(0, axis), rowBytes = whole.Bytes() / rows;
    if (rowBytes >= 32 && rowBytes <= kernels::MOVE_BLOCK_BYTES) {
        kernels::PiecesTiling tiling{{}, kernels::SplitByBytes(rows, rowBytes)};
        Operands one{whole.name}, several;
        for (const Desc &piece : pieces) {
            tiling.pieceBytes[several.size()] = piece.Bytes() / rows;
            several.emplace_back(piece.name);
        }
        plan.Add("PiecesKernel", tiling, tiling.rows.Blocks(), joins ? several : one, joins ? one : several);
        return;
    }
    Shape corner(whole.Rank());
    for (const Desc &piece : pieces) {
        const StridedView apart = ViewFrom(piece), within = ViewFrom(whole, corner);
        AddCopy(plan, whole.dtype, piece.Extents(), joins ? apart : within, joins ? within : apart);
        corner[axis] += piece[axis];
    }
}

Shape SliceCorner(const infer::SliceParam &p, const Desc &x)
{
    Shape corner;
    for (int64_t axis = 0; axis < x.Rank(); ++axis) {
        ATB_REQUIRE(p.offsets[axis] >= -x[axis] && p.offsets[axis] <= x[axis], ERROR_INVALID_PARAM,
                    "offsets[{}] is {}, but x has shape {}; use {} to {}", axis, p.offsets[axis], x.shape, -x[axis],
                    x[axis] - 1);
        corner.push_back(p.offsets[axis] + (p.offsets[axis] < 0 ? x[axis] : 0));
    }
    return corner;
}

template <class List> void RequireOnePerAxis(const char *field, const List &list, const Desc &tensor)
{
    ATB_REQUIRE(list.size() == tensor.shape.dimNum, ERROR_INVALID_PARAM,
                "{} is {}, but {} has shape {}; give one entry for each axis", field, list, tensor.name, tensor.shape);
}

Shape WithLeadingOnes(const Desc &x, size_t rank)
{
    Shape extents = x.Extents();
    extents.insert(extents.begin(), rank - extents.size(), 1);
    return extents;
}

} // namespace

ATB_DEFINE_OP(SplitOperation, infer::SplitParam)
    .NullResultError(ERROR_INVALID_OPERATION_ADDR)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(p.splitNum == 2 || p.splitNum == 3, ERROR_INVALID_PARAM, "splitNum is {}; use 2 or 3", p.splitNum);
    })
    .InferShape([](const auto &p, In in, Out out) {
        const Desc &x = in[0];
        const int64_t axis = WrapAxis("splitDim", p.splitDim, x);
        if (p.splitSizes.size() == 0) {
            x.RequireMultiple(axis, p.splitNum, ERROR_INVALID_TENSOR_DIM);
        } else {
            ATB_REQUIRE(p.splitDim >= 0, ERROR_INVALID_PARAM, "splitDim is {}; with splitSizes it must be given as {}",
                        p.splitDim, axis);
            ATB_REQUIRE(
                p.splitSizes.size() == out.size() && *std::min_element(p.splitSizes.begin(), p.splitSizes.end()) > 0 &&
                    std::accumulate(p.splitSizes.begin(), p.splitSizes.end(), int64_t{0}) == x[axis],
                ERROR_INVALID_PARAM, "splitSizes is {}, but x has shape {}; give {} positive sizes that add up to {}",
                p.splitSizes, x.shape, p.splitNum, x[axis]);
        }
        for (size_t i = 0; i < out.size(); ++i) {
            out[i].shape.dims[axis] = p.splitSizes.size() == 0 ? x[axis] / p.splitNum : p.splitSizes[i];
        }
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        std::vector<Desc> pieces;
        for (int32_t i = 0; i < p.splitNum; ++i) {
            pieces.push_back(in.Output(i));
        }
        PlanPieces(in[0], pieces, WrapAxis("splitDim", p.splitDim, in[0]), false, plan);
    });

ATB_DEFINE_OP(ConcatOperation, infer::ConcatParam)
    .InferShape([](const auto &p, In in, Out out) {
        const int64_t axis = WrapAxis("concatDim", p.concatDim, in[0]);
        RequireAxis("concatDim", axis, in[1]);
        in[1].RequireRank({in[0].Rank()}, ERROR_INVALID_TENSOR_DIM);
        Shape extents = in[0].Extents();
        extents[axis] = in[1][axis];
        in[1].RequireShape(extents, ERROR_INVALID_TENSOR_DIM);
        out[0].shape.dims[axis] += in[1][axis];
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        PlanPieces(in.Output(0), {in[0], in[1]}, WrapAxis("concatDim", p.concatDim, in[0]), true, plan);
    });

ATB_DEFINE_OP(SliceOperation, infer::SliceParam)
    .InferShape([](const auto &p, In in, Out out) {
        const Desc &x = in[0];
        RequireOnePerAxis("offsets", p.offsets, x);
        RequireOnePerAxis("size", p.size, x);
        const Shape corner = SliceCorner(p, x);
        for (int64_t axis = 0; axis < x.Rank(); ++axis) {
            const int64_t size = p.size[axis], rest = x[axis] - corner[axis];
            ATB_REQUIRE(size >= -1 && size <= rest, ERROR_INVALID_PARAM,
                        "size[{}] is {}, but x has shape {} and the slice starts at {}; use 1 to {}, or -1 for all",
                        axis, size, x.shape, corner[axis], rest);
            out[0].shape.dims[axis] = size == -1 ? rest : size;
        }
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        const Desc &output = in.Output(0);
        AddCopy(plan, output.dtype, output.Extents(), ViewFrom(in[0], SliceCorner(p, in[0])), ViewFrom(output));
    });

ATB_DEFINE_OP(TransposeOperation, infer::TransposeParam)
    .InferShape([](const auto &p, In in, Out out) {
        const Desc &x = in[0];
        RequireOnePerAxis("perm", p.perm, x);
        for (int64_t axis = 0; axis < x.Rank(); ++axis) {
            ATB_REQUIRE(std::count(p.perm.begin(), p.perm.end(), axis) == 1, ERROR_INVALID_PARAM,
                        "perm is {}; it must hold each of 0 to {} once", p.perm, x.Rank() - 1);
        }
        std::transform(p.perm.begin(), p.perm.end(), out[0].shape.dims, [&](int32_t axis) { return x[axis]; });
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        const Shape strides = StridesOf(in[0].Extents());
        StridedView from{"x", {}};
        for (const int32_t axis : p.perm) {
            from.strides.push_back(strides[axis]);
        }
        AddCopy(plan, in[0].dtype, in.Output(0).Extents(), from, ViewFrom(in.Output(0)));
    });

ATB_DEFINE_OP(AsStridedOperation, infer::AsStridedParam)
    .OutputErrors(ERROR_INVALID_TENSOR_SIZE, ERROR_INVALID_TENSOR_DIM)
    .InferShape([](const auto &p, In in, Out out) {
        const Shape size = ToShape(p.size), stride = ToShape(p.stride);
        ATB_REQUIRE(size.size() <= MAX_DIM && size.size() == stride.size(), ERROR_INVALID_PARAM,
                    "size is {} and stride is {}; give equally many of each, and at most 8", size, stride);
        ATB_REQUIRE(p.offset.size() == 1 && p.offset[0] >= 0, ERROR_INVALID_PARAM,
                    "offset is {}; give one value, of 0 or more", p.offset);
        for (size_t axis = 0; axis < size.size(); ++axis) {
            ATB_REQUIRE(size[axis] > 0 && stride[axis] >= 0, ERROR_INVALID_PARAM,
                        "size is {} and stride is {}; sizes must be positive, and strides not negative", size, stride);
        }
        const int64_t reach = ReachOf(size, stride, p.offset[0]);
        ATB_REQUIRE(reach <= in[0].Numel(), ERROR_INVALID_PARAM,
                    "size {}, stride {} and offset {} reach element {}, but x has only {} elements", size, stride,
                    p.offset, reach - 1, in[0].Numel());
        out[0] = in[0].WithShape(size);
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        AddCopy(plan, in[0].dtype, ToShape(p.size), {"x", ToShape(p.stride), p.offset[0]}, ViewFrom(in.Output(0)));
    });

ATB_DEFINE_OP(RepeatOperation, infer::RepeatParam)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(p.multiples.size() <= MAX_DIM &&
                        std::all_of(p.multiples.begin(), p.multiples.end(), [](int64_t n) { return n > 0; }),
                    ERROR_INVALID_PARAM, "multiples is {}; give at most 8 positive values", p.multiples);
    })
    .InferShape([](const auto &p, In in, Out out) {
        const Desc &x = in[0];
        ATB_REQUIRE(x.shape.dimNum <= p.multiples.size(), ERROR_INVALID_TENSOR_DIM,
                    "multiples is {}, but x has shape {}; give at least one for each axis", p.multiples, x.shape);
        size_t axes = p.multiples.size();
        for (int64_t axis = 0; axis < x.Rank(); ++axis) {
            axes += p.multiples[axis] > 1 && x[axis] > 1;
        }
        ATB_REQUIRE(axes <= MAX_DIM, ERROR_INVALID_TENSOR_DIM,
                    "x of shape {} and multiples {} need {} axes, as a repeated axis counts twice; ATB allows 8",
                    x.shape, p.multiples, axes);
        Shape extents = WithLeadingOnes(x, p.multiples.size());
        for (size_t axis = 0; axis < extents.size(); ++axis) {
            ATB_REQUIRE(!__builtin_mul_overflow(extents[axis], p.multiples[axis], &extents[axis]),
                        in.IsSetup() ? ERROR_INVALID_TENSOR_DIM : ERROR_INVALID_PARAM,
                        "multiples[{}] is {}, which makes that axis too long for int64", axis, p.multiples[axis]);
        }
        out[0] = x.WithShape(extents);
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        const Shape source = WithLeadingOnes(in[0], p.multiples.size()), strides = StridesOf(source);
        Shape extents;
        StridedView from{"x", {}};
        for (size_t axis = 0; axis < source.size(); ++axis) {
            extents.insert(extents.end(), {p.multiples[axis], source[axis]});
            from.strides.insert(from.strides.end(), {0, strides[axis]});
        }
        AddCopy(plan, in[0].dtype, extents, from, {"output", StridesOf(extents)});
    });

ATB_DEFINE_OP(SetValueOperation, infer::SetValueParam)
    .InferShape([](const auto &p, In in, Out) {
        const Desc &dst = in["dst"], &src = in["src"];
        src.RequireRank({dst.Rank()}, ERROR_INVALID_TENSOR_DIM_NUM);
        RequireOnePerAxis("starts", p.starts, dst);
        RequireOnePerAxis("ends", p.ends, dst);
        RequireOnePerAxis("strides", p.strides, dst);
        int64_t differing = 0;
        for (int64_t axis = 0; axis < dst.Rank(); ++axis) {
            ATB_REQUIRE(src[axis] <= dst[axis], ERROR_INVALID_TENSOR_DIM,
                        "src has shape {}, which does not fit into dst of shape {}", src.shape, dst.shape);
            differing += axis > 0 && src[axis] != dst[axis];
        }
        for (int64_t axis = 0; axis < dst.Rank(); ++axis) {
            const int64_t start = p.starts[axis];
            ATB_REQUIRE(p.strides[axis] == 1, ERROR_INVALID_PARAM, "strides is {}; each must be 1", p.strides);
            ATB_REQUIRE(start >= 0 && start <= dst[axis] - src[axis] && p.ends[axis] == start + src[axis],
                        ERROR_INVALID_PARAM,
                        "starts is {} and ends is {}; they must mark a box of src's shape {} within dst's shape {}",
                        p.starts, p.ends, src.shape, dst.shape);
        }
        ATB_REQUIRE(differing == 1, ERROR_INVALID_TENSOR_DIM,
                    "src has shape {} and dst {}; ATB needs them to differ on exactly one axis after the first",
                    src.shape, dst.shape);
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        const Desc &src = in["src"];
        AddCopy(plan, src.dtype, src.Extents(), ViewFrom(src), ViewFrom(in["dst"], ToShape(p.starts)));
    });

} // namespace atb
