// A plain model of UB, one element at a time, that the vector calls are compared with.
#pragma once

#include <cmath>
#include <functional>

#include "harness.h"

using Real = long double; ///< Holds every value of every element type.

/// An element type, as the reference sees it.
struct Type {
    template <class T> static Type Of()
    {
        if constexpr (std::is_same_v<T, int4b_t>) {
            return {4, 0, true};
        } else if constexpr (std::is_integral_v<T>) {
            return {8 * sizeof(T), 0, std::is_signed_v<T>};
        } else {
            return {8 * sizeof(T), std::is_same_v<T, float> ? 23 : std::is_same_v<T, half> ? 10 : 7, true};
        }
    }

    bool IsFloat() const { return fraction != 0; }
    int Bias() const { return (1 << (bits - fraction - 2)) - 1; }

    Real Decode(uint64_t raw) const;

    /// Floats round by `mode`. Integers round likewise and saturate.
    Real Round(Real value, RoundMode mode = RoundMode::CAST_RINT) const;

    /// Floats round to nearest, and integers wrap.
    uint64_t Encode(Real value) const;

    uint32_t bits;
    int fraction;
    bool isSigned;
};

/// One form of a vector call: a count, or a mask with repeats. Strides are those of dst, src0 and src1.
struct Form {
    enum Kind { COUNT, LENGTH, BITS, REGISTER, COUNTER };

    /// Some of each kind, for repeats of `lanes` lanes.
    static std::vector<Form> Samples(uint32_t lanes);

    /// Calls `visit(repeat, lane)` for each enabled lane.
    void ForEachLane(const std::function<void(uint32_t, uint32_t)> &visit) const;

    /// The number of the element that a lane of an operand stands for.
    uint32_t Index(int operand, Type type, uint32_t repeat, uint32_t lane) const;

    /// Calls `counted(count)`, or `repeated(mask, isSetMask)` with the registers set as this form needs.
    template <class Counted, class Repeated> void Call(const Counted &counted, const Repeated &repeated) const
    {
        using atb_py::ascendc::Mask;
        kind == COUNTER ? SetMaskCount() : void();
        kind == REGISTER ? SetVectorMask<half>(mask[1], mask[0]) : void();
        if (kind == COUNT) {
            counted(count);
        } else if (kind == REGISTER) {
            repeated(Mask(MASK_PLACEHOLDER), std::false_type());
        } else {
            repeated(kind == BITS ? Mask(mask) : Mask(count), std::true_type());
        }
        InitSocState();
    }

    UnaryRepeatParams Unary() const { return {block[0], block[1], stride[0], stride[1]}; }
    BinaryRepeatParams Binary() const { return {block[0], block[1], block[2], stride[0], stride[1], stride[2]}; }

    Kind kind;
    uint32_t lanes, count, repeats;
    uint64_t mask[2];
    uint8_t block[3], stride[3];
};

/// Four tensors in UB, and a model of them. Use it inside a kernel.
class Model {
public:
    static constexpr uint32_t TENSOR_BYTES = 4096;

    /// Fills UB and the model with the same values, edge cases among them unless `isTame`.
    Model(std::initializer_list<Type> types, uint64_t seed, bool isTame = false);

    template <class T> LocalTensor<T> Tensor(int number) const
    {
        return Ub<uint8_t>(number * TENSOR_BYTES, TENSOR_BYTES).ReinterpretCast<T>();
    }

    /// From the values before the call.
    Real Get(int tensor, uint32_t index) const { return types_[tensor].Decode(GetBits(before_, tensor, index)); }

    /// Sets a value before the call.
    void Set(int tensor, uint32_t index, Real value);

    void Expect(int tensor, uint32_t index, Real value)
    {
        PutBits(after_, tensor, index, types_[tensor].Encode(value));
    }
    void ExpectBits(int tensor, uint32_t index, uint64_t raw) { PutBits(after_, tensor, index, raw); }
    uint64_t Bits(int tensor, uint32_t index) const { return GetBits(before_, tensor, index); }

    /// Checks every element, those that must not change too. Floats may be `ulps` steps apart.
    void Verify(const std::string &what, int ulps = 0) const;

private:
    uint64_t GetBits(const std::vector<uint8_t> &memory, int tensor, uint32_t index) const;
    void PutBits(std::vector<uint8_t> &memory, int tensor, uint32_t index, uint64_t raw);

    std::vector<Type> types_;
    std::vector<uint8_t> before_, after_;
};

/// Runs `body` as a kernel of one block, without the checker and with it, which takes other paths.
void InKernel(const std::function<void()> &body);

/// The same, once for each sample form.
void ForEachForm(uint32_t widestBits, const std::function<void(const Form &, uint64_t seed)> &body);

/// NaN wins, and +0 is above -0.
Real Larger(Real a, Real b);
Real Smaller(Real a, Real b);
