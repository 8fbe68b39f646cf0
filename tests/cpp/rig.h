// What the tests of operations share: a device, a context with two streams, and int32 tensors.
#pragma once

#include <numeric>
#include <vector>

#include "atb/atb_infer.h"
#include "atb_py/ext.h"
#include "check.h"

using Values = std::vector<int32_t>;
using Shape = std::vector<int64_t>;

#define CHECK_OK(call)                                                                                                 \
    check::Equal((call) == 0 ? "" : "failed: " + atb_py::GetLastErrorMessage(), "", #call, __FILE__, __LINE__)

#define CHECK_FAILS(call, status, text)                                                                                \
    do {                                                                                                               \
        CHECK_EQ(call, status);                                                                                        \
        CHECK_CONTAINS(atb_py::GetLastErrorMessage(), text);                                                           \
    } while (false)

inline atb::TensorDesc Int32(const Shape &shape)
{
    atb::TensorDesc desc{ACL_INT32, ACL_FORMAT_ND, {}};
    std::copy(shape.begin(), shape.end(), desc.shape.dims);
    desc.shape.dimNum = shape.size();
    return desc;
}

inline Shape ShapeOf(const atb::TensorDesc &desc) { return {desc.shape.dims, desc.shape.dims + desc.shape.dimNum}; }

/// Values over the whole range, so that sums wrap.
inline Values Varied(size_t count, uint32_t seed)
{
    Values values(count);
    for (int32_t &value : values) {
        seed = seed * 1664525U + 1013904223U;
        value = static_cast<int32_t>(seed);
    }
    return values;
}

/// a * x + b * y, wrapping.
inline Values Combine(uint32_t a, const Values &x, uint32_t b, const Values &y)
{
    Values result(x.size());
    for (size_t i = 0; i < x.size(); ++i) {
        result[i] = static_cast<int32_t>(a * static_cast<uint32_t>(x[i]) + b * static_cast<uint32_t>(y[i]));
    }
    return result;
}

inline Values Read(const atb::Tensor &tensor)
{
    Values values(tensor.dataSize / sizeof(int32_t));
    CHECK_EQ(aclrtMemcpy(values.data(), tensor.dataSize, tensor.deviceData, tensor.dataSize, ACL_MEMCPY_DEVICE_TO_HOST),
             0);
    return values;
}

template <class Param> atb::Operation *Create(const Param &param)
{
    atb::Operation *operation = nullptr;
    CHECK_OK(atb::CreateOperation(param, &operation));
    return operation;
}

using Owned = std::unique_ptr<atb::Operation>;

class Rig {
public:
    Rig()
    {
        CHECK_EQ(aclrtSetDevice(0), 0);
        CHECK_OK(atb::CreateContext(&context));
        for (aclrtStream &stream : streams) {
            CHECK_EQ(aclrtCreateStream(&stream), 0);
        }
        context->SetExecuteStreams(streams);
    }

    ~Rig()
    {
        context->SetExecuteType(atb::EXECUTE_NORMAL);
        for (aclrtStream stream : streams) {
            aclrtDestroyStream(stream);
        }
        for (void *memory : allocations_) {
            aclrtFree(memory);
        }
        atb::DestroyContext(context);
    }

    Rig(const Rig &) = delete;
    Rig &operator=(const Rig &) = delete;

    uint8_t *Allocate(size_t bytes)
    {
        void *memory = nullptr;
        if (bytes > 0) {
            CHECK_EQ(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST), 0);
            allocations_.push_back(memory);
        }
        return static_cast<uint8_t *>(memory);
    }

    /// Holds `values`, or else zeros.
    atb::Tensor Tensor(const Shape &shape, Values values = {})
    {
        const size_t bytes = atb::Utils::GetTensorSize(Int32(shape));
        values.resize(bytes / sizeof(int32_t));
        atb::Tensor tensor{Int32(shape), Allocate(bytes), nullptr, bytes};
        CHECK_EQ(aclrtMemcpy(tensor.deviceData, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE), 0);
        return tensor;
    }

    atb::Status Setup(atb::Operation &operation, const atb::VariantPack &pack)
    {
        return operation.Setup(pack, workspaceSize, context);
    }

    atb::Status Execute(atb::Operation &operation, const atb::VariantPack &pack)
    {
        return operation.Execute(pack, Allocate(workspaceSize), workspaceSize, context);
    }

    void Wait()
    {
        for (aclrtStream stream : streams) {
            CHECK_OK(atb_py::SynchronizeStream(stream));
        }
    }

    /// Sets up, executes and waits; gives the first output.
    Values Run(atb::Operation &operation, const atb::VariantPack &pack)
    {
        CHECK_OK(Setup(operation, pack));
        CHECK_OK(Execute(operation, pack));
        Wait();
        return Read(pack.outTensors[0]);
    }

    atb::Context *context = nullptr;
    std::vector<aclrtStream> streams{nullptr, nullptr};
    uint64_t workspaceSize = 0;

private:
    std::vector<void *> allocations_;
};
