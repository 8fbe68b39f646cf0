#include "runtime/tensors.h"

#include <algorithm>

#include "runtime/internal/calls.h"

namespace {

using namespace atb_py::runtime;

void Require(bool condition, const std::string &message)
{
    if (!condition) {
        throw Fault(ACL_ERROR_INVALID_PARAM, message);
    }
}

template <class Reader> aclnnStatus Read(const char *call, const aclTensor *tensor, const Reader &read)
{
    return Call(call, [&] {
        Require(tensor != nullptr, "tensor is null; pass what aclCreateTensor returned");
        read(*tensor);
        return ACL_SUCCESS;
    });
}

} // namespace

aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType, const int64_t *stride,
                           int64_t offset, aclFormat format, const int64_t * /*storageDims*/,
                           uint64_t /*storageDimsNum*/, void *tensorData)
{
    constexpr uint64_t MAX_RANK = 64;
    aclTensor *tensor = nullptr;
    Call(__func__, [&] {
        Require(viewDimsNum <= MAX_RANK,
                "viewDimsNum is " + std::to_string(viewDimsNum) + "; use 0 to " + std::to_string(MAX_RANK));
        Require(viewDims != nullptr || viewDimsNum == 0, "viewDims is null; pass viewDimsNum extents");
        const auto elementSize = static_cast<int64_t>(aclDataTypeSize(dataType));
        int64_t skipped = 0;
        Require(offset >= 0 && !__builtin_mul_overflow(offset, elementSize, &skipped),
                "offset is " + std::to_string(offset) + "; use the number of elements before the view");
        Require(offset == 0 || elementSize > 0, "the elements of this dataType are not whole bytes; use offset 0");
        tensor = new aclTensor{{viewDims, viewDims + viewDimsNum},
                               {stride, stride == nullptr ? nullptr : stride + viewDimsNum},
                               dataType,
                               format,
                               tensorData == nullptr ? nullptr : static_cast<uint8_t *>(tensorData) + skipped};
        return ACL_SUCCESS;
    });
    return tensor;
}

aclnnStatus aclDestroyTensor(const aclTensor *tensor)
{
    delete tensor;
    return ACL_SUCCESS;
}

aclnnStatus aclGetViewShape(const aclTensor *tensor, int64_t **viewDims, uint64_t *viewDimsNum)
{
    return Read(__func__, tensor, [&](const aclTensor &view) {
        int64_t *&extents = Out(viewDims, "viewDims");
        Out(viewDimsNum, "viewDimsNum") = view.shape.size();
        extents = new int64_t[view.shape.size()];
        std::copy(view.shape.begin(), view.shape.end(), extents);
    });
}

aclnnStatus aclGetDataType(const aclTensor *tensor, aclDataType *dataType)
{
    return Read(__func__, tensor, [&](const aclTensor &view) { Out(dataType, "dataType") = view.dataType; });
}

aclnnStatus aclGetFormat(const aclTensor *tensor, aclFormat *format)
{
    return Read(__func__, tensor, [&](const aclTensor &view) { Out(format, "format") = view.format; });
}
