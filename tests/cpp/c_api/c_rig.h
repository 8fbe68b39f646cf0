// Tensors that have both an atb::Tensor and an aclTensor, so that a C pair can be compared with its operator.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>

#include "atb/atb_acl.h"
#include "rig.h"

using Bytes = std::vector<uint8_t>;

struct Operand {
    atb::Tensor tensor{};
    aclTensor *handle = nullptr;

    operator aclTensor *() const { return handle; }
};
using Operands = std::vector<Operand>;

/// The last three arguments of every first call.
#define RESULTS(rig) &(rig).workspaceSize, &(rig).op, (rig).context

class CRig : public Rig {
public:
    ~CRig()
    {
        atb::DestroyOperation(op);
        std::for_each(handles_.begin(), handles_.end(), aclDestroyTensor);
    }

    /// Floats are spread over [low, high], and int8 over its range. Wider integers are 0.
    Operand Random(aclDataType dtype, const Shape &shape, float low = -1, float high = 1,
                   aclFormat format = ACL_FORMAT_ND)
    {
        const size_t size = aclDataTypeSize(dtype);
        const Values random = Varied(atb::Utils::GetTensorNumel(Int32(shape)), static_cast<uint32_t>(handles_.size()));
        Bytes bytes(random.size() * size);
        for (size_t i = 0; i < random.size(); ++i) {
            const uint32_t bits = static_cast<uint32_t>(random[i]) >> 24;
            const float value = low + (high - low) * static_cast<float>(bits) / 255;
            if (dtype == ACL_INT8) {
                bytes[i] = static_cast<uint8_t>(bits);
            } else if (dtype == ACL_FLOAT) {
                std::memcpy(&bytes[i * size], &value, size);
            } else if (dtype == ACL_FLOAT16) {
                const aclFloat16 half = aclFloatToFloat16(value);
                std::memcpy(&bytes[i * size], &half, size);
            }
        }
        return Upload(dtype, shape, bytes.data(), format);
    }

    Operand Half(const Shape &shape) { return Random(ACL_FLOAT16, shape); }
    /// A square float16 mask that holds `above` over its diagonal, and `within(row - column)` elsewhere.
    Operand Mask(int64_t side, float above = -10000, float (*within)(float) = [](float) { return 0.0f; })
    {
        std::vector<aclFloat16> values;
        for (int64_t i = 0; i < side * side; ++i) {
            const int64_t distance = i / side - i % side;
            values.push_back(aclFloatToFloat16(distance < 0 ? above : within(static_cast<float>(distance))));
        }
        return Upload(ACL_FLOAT16, {side, side}, values.data(), ACL_FORMAT_ND);
    }

    Operand Nz(aclDataType dtype, const Shape &shape) { return Random(dtype, shape, -1, 1, ACL_FORMAT_FRACTAL_NZ); }
    Operand Integers(const Shape &shape, const Values &values)
    {
        return Upload(ACL_INT32, shape, values.data(), ACL_FORMAT_ND);
    }

    Operand Lengths(const Values &values)
    {
        void *data = hostValues_.emplace_back(values).data();
        const Shape shape{static_cast<int64_t>(values.size())};
        return {{Int32(shape), nullptr, data, values.size() * sizeof(int32_t)}, Handle(shape, ACL_INT32, data)};
    }

    aclTensor *Handle(const Shape &shape, aclDataType dtype, void *data, aclFormat format = ACL_FORMAT_ND,
                      int64_t offset = 0, const Shape &strides = {})
    {
        return handles_.emplace_back(aclCreateTensor(shape.data(), shape.size(), dtype,
                                                     strides.empty() ? nullptr : strides.data(), offset, format,
                                                     nullptr, 0, data));
    }

    /// What any mode would refuse, if it looked at it.
    aclTensor *Unused() { return Handle(Shape(9, 1), ACL_DOUBLE, nullptr); }

    template <class SecondCall> void Finish(SecondCall call)
    {
        CHECK_OK(call(Allocate(workspaceSize), workspaceSize, op, context));
        // Queued work must not need the operation.
        atb::DestroyOperation(std::exchange(op, nullptr));
        Wait();
    }

    /// Makes the second call. It must change every output, to what the operator gives from the same start.
    template <class SecondCall, class Param>
    void CheckAgainst(SecondCall call, const Param &param, const Operands &inputs, const Operands &outputs)
    {
        atb::VariantPack pack;
        std::vector<Bytes> before, after;
        for (const Operand &input : inputs) {
            pack.inTensors.push_back(input.tensor);
        }
        for (const Operand &output : outputs) {
            pack.outTensors.push_back(output.tensor);
            before.push_back(Download(output.tensor));
        }
        Finish(call);
        for (size_t i = 0; i < outputs.size(); ++i) {
            after.push_back(Download(outputs[i].tensor));
            CHECK(after[i] != before[i]);
            Fill(outputs[i].tensor, before[i].data());
        }
        const Owned operation(Create(param));
        CHECK_OK(Setup(*operation, pack));
        CHECK_OK(Execute(*operation, pack));
        Wait();
        for (size_t i = 0; i < outputs.size(); ++i) {
            CHECK(Download(outputs[i].tensor) == after[i]);
        }
    }

    atb::Operation *op = nullptr;

private:
    Operand Upload(aclDataType dtype, const Shape &shape, const void *data, aclFormat format)
    {
        atb::Tensor tensor{{dtype, format, Int32(shape).shape}};
        tensor.dataSize = atb::Utils::GetTensorSize(tensor);
        tensor.deviceData = Allocate(tensor.dataSize);
        Fill(tensor, data);
        return {tensor, Handle(shape, dtype, tensor.deviceData, format)};
    }

    static void Fill(const atb::Tensor &tensor, const void *data)
    {
        CHECK_EQ(aclrtMemcpy(tensor.deviceData, tensor.dataSize, data, tensor.dataSize, ACL_MEMCPY_HOST_TO_DEVICE), 0);
    }

    static Bytes Download(const atb::Tensor &tensor)
    {
        Bytes bytes(tensor.dataSize);
        CHECK_EQ(aclrtMemcpy(bytes.data(), bytes.size(), tensor.deviceData, bytes.size(), ACL_MEMCPY_DEVICE_TO_HOST),
                 0);
        return bytes;
    }

    std::vector<aclTensor *> handles_;
    std::deque<Values> hostValues_;
};
