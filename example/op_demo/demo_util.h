// Helpers for the demos, under the names that ATB's own demos use. Some build lines also compile this file alone,
// hence the include guard in place of #pragma once.
#ifndef ATB_PY_DEMO_UTIL_H
#define ATB_PY_DEMO_UTIL_H

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <type_traits>
#include <vector>

#include "acl/acl.h"
#include "atb/atb_infer.h"

#if __has_include("atb_py/ext.h")
#include "atb_py/ext.h"
#endif

namespace demo {

inline void ReportStatus(const char *file, int line, atb::Status status)
{
    const bool fromAcl = status >= 100000 && status <= 999999;
    std::cout << file << ":" << line << " [ErrorCode]: " << status << "\n";
    const char *aclText = fromAcl ? aclGetRecentErrMsg() : nullptr;
    if (aclText != nullptr) {
        std::cout << aclText << "\n";
    }
#if __has_include("atb_py/ext.h")
    if (!fromAcl) {
        std::cout << atb_py::GetLastErrorMessage() << "\n";
    }
#endif
    std::cout << "The codes are listed in " << (fromAcl ? "acl/acl_base.h" : "atb/types.h") << std::endl;
}

} // namespace demo

/// If `status` is not zero, reports it and runs `statement`.
#define CHECK_STATUS_EXPR(status, statement)                                                                           \
    do {                                                                                                               \
        if (const atb::Status checkedStatus = (status); checkedStatus != 0) {                                          \
            demo::ReportStatus(__FILE__, __LINE__, checkedStatus);                                                     \
            statement;                                                                                                 \
        }                                                                                                              \
    } while (false)

/// If `status` is not zero, reports it and returns it from the enclosing function.
#define CHECK_STATUS(status) CHECK_STATUS_EXPR(status, return checkedStatus)

/// Describes a tensor and allocates its device memory, which the caller frees.
inline atb::Status CreateTensor(aclDataType dataType, aclFormat format, std::vector<int64_t> shape, atb::Tensor &tensor)
{
    if (shape.size() > atb::MAX_DIM) {
        return atb::ERROR_INVALID_TENSOR_DIM_NUM;
    }
    tensor.desc.dtype = dataType;
    tensor.desc.format = format;
    tensor.desc.shape.dimNum = shape.size();
    std::copy(shape.begin(), shape.end(), tensor.desc.shape.dims);
    tensor.dataSize = atb::Utils::GetTensorSize(tensor);
    CHECK_STATUS(aclrtMalloc(&tensor.deviceData, tensor.dataSize, ACL_MEM_MALLOC_HUGE_FIRST));
    return atb::NO_ERROR;
}

namespace demo {

inline std::vector<int64_t> ShapeOf(const atb::Tensor &tensor)
{
    return {tensor.desc.shape.dims, tensor.desc.shape.dims + tensor.desc.shape.dimNum};
}

/// Frees device memory, passing over nulls.
inline atb::Status Free(const std::vector<void *> &allocations)
{
    for (void *allocation : allocations) {
        if (allocation != nullptr) {
            CHECK_STATUS(aclrtFree(allocation));
        }
    }
    return atb::NO_ERROR;
}

/// Plans and queues `operation`. The caller frees `workspace` once the stream is synchronised.
inline atb::Status Launch(atb::Operation &operation, const atb::VariantPack &pack, atb::Context *context,
                          void *&workspace)
{
    uint64_t workspaceSize = 0;
    CHECK_STATUS(operation.Setup(pack, workspaceSize, context));
    workspace = nullptr;
    if (workspaceSize > 0) {
        CHECK_STATUS(aclrtMalloc(&workspace, workspaceSize, ACL_MEM_MALLOC_HUGE_FIRST));
    }
    CHECK_STATUS(operation.Execute(pack, static_cast<uint8_t *>(workspace), workspaceSize, context));
    return atb::NO_ERROR;
}

/// Creates the operation that `param` describes, runs it to the end, and destroys it.
template <class Param>
atb::Status RunOnce(const Param &param, const atb::VariantPack &pack, atb::Context *context, aclrtStream stream)
{
    atb::Operation *operation = nullptr;
    void *workspace = nullptr;
    CHECK_STATUS(atb::CreateOperation(param, &operation));
    CHECK_STATUS(Launch(*operation, pack, context, workspace));
    CHECK_STATUS(aclrtSynchronizeStream(stream));
    CHECK_STATUS(Free({workspace}));
    return atb::DestroyOperation(operation);
}

/// Fills `values` from `tensor`, which must have as many elements, of their size, and at least one.
template <class T> bool ReadBack(const atb::Tensor &tensor, std::vector<T> &values)
{
    const uint64_t count = atb::Utils::GetTensorNumel(tensor);
    const uint64_t bytes = atb::Utils::GetTensorSize(tensor);
    if (values.empty() || count != values.size() || bytes != count * sizeof(T)) {
        std::cout << "the tensor has " << count << " elements in " << bytes << " bytes, expected " << values.size()
                  << " in " << values.size() * sizeof(T) << std::endl;
        return false;
    }
    CHECK_STATUS_EXPR(aclrtMemcpy(values.data(), bytes, tensor.deviceData, bytes, ACL_MEMCPY_DEVICE_TO_HOST),
                      return false);
    return true;
}

/// Reads `tensor` back and compares it with `expected`, printing the first difference.
template <class T> bool Holds(const atb::Tensor &tensor, const std::vector<T> &expected)
{
    std::vector<T> actual(expected.size());
    if (!ReadBack(tensor, actual)) {
        return false;
    }
    const auto [got, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin());
    if (got != actual.end()) {
        std::cout << "element " << got - actual.begin() << " is " << +*got << ", expected " << +*wanted << std::endl;
    }
    return got == actual.end();
}

} // namespace demo

/// Allocates `outTensor` and fills it with `inTensor` converted to `outTensorType`.
inline atb::Status CastOp(atb::Context *context, aclrtStream stream, const atb::Tensor inTensor,
                          aclDataType outTensorType, atb::Tensor &outTensor)
{
    atb::infer::ElewiseParam param;
    param.elewiseType = atb::infer::ElewiseParam::ELEWISE_CAST;
    param.outTensorType = outTensorType;
    CHECK_STATUS(CreateTensor(outTensorType, inTensor.desc.format, demo::ShapeOf(inTensor), outTensor));
    return demo::RunOnce(param, {{inTensor}, {outTensor}}, context, stream);
}

/// Both shapes of a matrix, given either: ND [m, n] or [b, m, n], or NZ [b, n / c, m, c]. NZ's are padded.
inline atb::Status GetShape(aclDataType dataType, const std::vector<int64_t> inShape, std::vector<int64_t> &ndShape,
                            std::vector<int64_t> &nzShape)
{
    const size_t rank = inShape.size();
    if (rank == 4) {
        nzShape = inShape;
        ndShape = {inShape[0], inShape[2], inShape[1] * inShape[3]};
    } else if (rank == 2 || rank == 3) {
        const int64_t blockRows = 16;
        const int64_t blockColumns = dataType == ACL_INT8 ? 32 : 16;
        const int64_t paddedRows = (inShape[rank - 2] + blockRows - 1) / blockRows * blockRows;
        const int64_t columnBlocks = (inShape[rank - 1] + blockColumns - 1) / blockColumns;
        ndShape = inShape;
        nzShape = {rank == 3 ? inShape[0] : 1, columnBlocks, paddedRows, blockColumns};
    } else {
        return atb::ERROR_INVALID_TENSOR_DIM_NUM;
    }
    return atb::NO_ERROR;
}

/// Allocates `outTensor` and fills it with the ND `inTensor` rearranged as NZ. `shape` is the ND or the NZ shape.
inline atb::Status TransdataOp(atb::Context *context, aclrtStream stream, const atb::Tensor inTensor,
                               aclDataType dataType, atb::Tensor &outTensor, std::vector<int64_t> shape)
{
    atb::infer::TransdataParam param;
    param.transdataType = atb::infer::TransdataParam::ND_TO_FRACTAL_NZ;
    std::vector<int64_t> ndShape;
    std::vector<int64_t> nzShape;
    CHECK_STATUS(GetShape(dataType, shape, ndShape, nzShape));
    CHECK_STATUS(CreateTensor(dataType, ACL_FORMAT_FRACTAL_NZ, nzShape, outTensor));
    return demo::RunOnce(param, {{inTensor}, {outTensor}}, context, stream);
}

/// Allocates `outTensor`, which the caller frees, and uploads as many of the bytes of `data` as fit. The format is
/// only a label. For float16, bfloat16 and double, floating-point `data` is read as float32 and converted, unless
/// `inTensorType` says that it already has the tensor's dtype.
template <class T>
atb::Status CreateTensorFromVector([[maybe_unused]] atb::Context *context, [[maybe_unused]] aclrtStream stream,
                                   std::vector<T> data, aclDataType outTensorType, aclFormat format,
                                   std::vector<int64_t> shape, atb::Tensor &outTensor,
                                   [[maybe_unused]] aclDataType inTensorType = ACL_DT_UNDEFINED)
{
    if constexpr (!std::is_integral_v<T>) {
        const bool converts = outTensorType == ACL_FLOAT16 || outTensorType == ACL_BF16 || outTensorType == ACL_DOUBLE;
        if (converts && inTensorType != outTensorType) {
            atb::Tensor floats;
            CHECK_STATUS(CreateTensorFromVector(context, stream, data, ACL_FLOAT, ACL_FORMAT_ND, shape, floats));
            CHECK_STATUS(CastOp(context, stream, floats, outTensorType, outTensor));
            outTensor.desc.format = format;
            return aclrtFree(floats.deviceData);
        }
    }
    CHECK_STATUS(CreateTensor(outTensorType, format, shape, outTensor));
    const size_t bytes = std::min<size_t>(data.size() * sizeof(T), outTensor.dataSize);
    CHECK_STATUS(aclrtMemcpy(outTensor.deviceData, outTensor.dataSize, data.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return atb::NO_ERROR;
}

namespace demo {

/// Reads a float16 or bfloat16 `tensor` back. Each element must be within `tolerance * max(1, |expected|)`. In a row
/// of small values their largest takes the place of the 1, or zeros would pass for them.
inline bool HoldsNearly(atb::Context *context, aclrtStream stream, const atb::Tensor &tensor,
                        const std::vector<float> &expected, float tolerance)
{
    atb::Tensor floats;
    std::vector<float> actual(expected.size());
    CHECK_STATUS_EXPR(CastOp(context, stream, tensor, ACL_FLOAT, floats), return false);
    const bool read = ReadBack(floats, actual);
    CHECK_STATUS_EXPR(aclrtFree(floats.deviceData), return false);
    if (!read) {
        return false;
    }
    // All of a short row may be small because its terms cancel, so such rows are judged together.
    const size_t columns = ShapeOf(tensor).back();
    const size_t rowLength = columns >= 8 ? columns : expected.size();
    std::vector<float> peaks(expected.size() / rowLength);
    for (size_t i = 0; i < expected.size(); ++i) {
        peaks[i / rowLength] = std::max(peaks[i / rowLength], std::abs(expected[i]));
    }
    for (size_t i = 0; i < actual.size(); ++i) {
        const float peak = peaks[i / rowLength];
        const float limit = tolerance * std::max(peak > 0 ? std::min(1.0f, peak) : 1.0f, std::abs(expected[i]));
        const bool isNear = std::isfinite(expected[i]) && std::abs(actual[i] - expected[i]) <= limit;
        if (!isNear && actual[i] != expected[i]) {
            std::cout << "element " << i << " is " << actual[i] << ", expected " << expected[i] << std::endl;
            return false;
        }
    }
    return true;
}

/// The whole of a demo's main(): runs `body` on device 0, with a context and its stream, and reports the verdict.
inline int Main(const char *name, atb::Status (*body)(atb::Context *context, aclrtStream stream, bool &correct))
{
    atb::Context *context = nullptr;
    aclrtStream stream = nullptr;
    bool correct = false;
    CHECK_STATUS_EXPR(aclInit(nullptr), return 1);
    CHECK_STATUS_EXPR(aclrtSetDevice(0), return 1);
    CHECK_STATUS_EXPR(aclrtCreateStream(&stream), return 1);
    CHECK_STATUS_EXPR(atb::CreateContext(&context), return 1);
    CHECK_STATUS_EXPR(context->SetExecuteStream(stream), return 1);
    CHECK_STATUS_EXPR(body(context, stream, correct), correct = false);
    CHECK_STATUS_EXPR(aclrtDestroyStream(stream), return 1);
    CHECK_STATUS_EXPR(atb::DestroyContext(context), return 1);
    CHECK_STATUS_EXPR(aclFinalize(), return 1);
    std::cout << name << (correct ? " demo success!" : " demo failed") << std::endl;
    return correct ? 0 : 1;
}

} // namespace demo

#endif // ATB_PY_DEMO_UTIL_H
