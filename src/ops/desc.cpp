#include "ops/desc.h"

#include "atb/utils.h"
#include "atb/utils/tensor_check.h"
#include "mki/types.h"

namespace atb {

TensorDesc MakeDesc(aclDataType dtype, const Shape &shape, aclFormat format)
{
    ATB_REQUIRE(shape.size() <= MAX_DIM, ERROR_INVALID_TENSOR_DIM_NUM,
                "the result would have shape {}, but a tensor has at most 8 dimensions", shape);
    TensorDesc desc{dtype, format, {}};
    std::copy(shape.begin(), shape.end(), desc.shape.dims);
    desc.shape.dimNum = shape.size();
    return desc;
}

int64_t ElementBytes(aclDataType dtype)
{
    return static_cast<int64_t>(Mki::GetTensorElementSize(static_cast<Mki::TensorDType>(dtype)));
}

int64_t Desc::operator[](int64_t axis) const
{
    ATB_REQUIRE(axis >= -Rank() && axis < Rank(), ERROR_INVALID_TENSOR_DIM_NUM,
                "{} has shape {}, but needs at least {} dimensions", name, shape, axis < 0 ? -axis : axis + 1);
    return shape.dims[axis < 0 ? axis + Rank() : axis];
}

int64_t Desc::Product(int64_t first, int64_t last) const
{
    int64_t product = 1;
    for (int64_t axis = first < 0 ? first + Rank() : first; axis < (last < 0 ? last + Rank() : last); ++axis) {
        product *= (*this)[axis];
    }
    return product;
}

int64_t Desc::Numel() const { return static_cast<int64_t>(Utils::GetTensorNumel(*this)); }
int64_t Desc::Bytes() const { return static_cast<int64_t>(Utils::GetTensorSize(*this)); }
bool Desc::IsEmpty() const { return TensorCheck::IsEmptyTensor(*this); }

void Desc::RequireRank(std::initializer_list<int64_t> ranks, Status status) const
{
    if (std::find(ranks.begin(), ranks.end(), Rank()) != ranks.end()) {
        return;
    }
    std::string choices;
    for (const int64_t &rank : ranks) {
        choices += Format("{}{}", choices.empty() ? "" : &rank == ranks.end() - 1 ? " or " : ", ", rank);
    }
    Fail(status, "{} has shape {}; its rank must be {}", name, shape, choices);
}

void Desc::RequireDim(int64_t axis, int64_t extent, Status status, const char *why) const
{
    ATB_REQUIRE(axis >= -Rank() && axis < Rank() && (*this)[axis] == extent, status,
                "{} has shape {}; its dimension {} must be {}{}{}", name, shape, axis, extent,
                why != nullptr ? ", " : "", why != nullptr ? why : "");
}

void Desc::RequireBetween(int64_t axis, int64_t least, int64_t most, Status status) const
{
    ATB_REQUIRE((*this)[axis] >= least && (*this)[axis] <= most, status,
                "{} has shape {}; its dimension {} must be {} to {}", name, shape, axis, least, most);
}

void Desc::RequireMultiple(int64_t axis, int64_t multiple, Status status) const
{
    ATB_REQUIRE(multiple > 0 && (*this)[axis] % multiple == 0, status,
                "{} has shape {}; its dimension {} must be a multiple of {}", name, shape, axis, multiple);
}

void Desc::RequireShape(const Shape &extents, Status rankStatus, Status dimStatus) const
{
    ATB_REQUIRE(std::equal(extents.begin(), extents.end(), shape.dims, shape.dims + shape.dimNum),
                extents.size() != shape.dimNum ? rankStatus : dimStatus, "{} has shape {}; it must be {}", name, shape,
                extents);
}

} // namespace atb
