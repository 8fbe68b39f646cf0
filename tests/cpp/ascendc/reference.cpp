#include "reference.h"

#include <algorithm>

namespace {

uint64_t Ones(uint32_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

Real RoundToWhole(Real value, RoundMode mode)
{
    const Real whole = std::trunc(value);
    switch (mode) {
    case RoundMode::CAST_FLOOR:
        return std::floor(value);
    case RoundMode::CAST_CEIL:
        return std::ceil(value);
    case RoundMode::CAST_ROUND:
        return std::round(value);
    case RoundMode::CAST_TRUNC:
        return whole;
    case RoundMode::CAST_ODD:
        return whole == value || std::fmod(whole, 2) != 0 ? whole : whole + std::copysign(1.0L, value);
    default:
        return std::nearbyint(value);
    }
}

uint64_t Sample(Type type, uint64_t seed, bool isTame)
{
    const uint64_t raw = uint64_t{Scramble(seed)} << 32 | Scramble(~seed);
    const int choice = Scramble(3 * seed + 1) % 16;
    if (!type.IsFloat()) {
        return choice < 8 ? raw : static_cast<int64_t>(raw) >> (40 + raw % 20);
    }
    constexpr Real edges[] = {0.0L, -0.0L, INFINITY, -INFINITY, NAN, 1, 0.5L, -2.5L, 65504, 0x1p-24L};
    if (!isTame && choice < 4) {
        return choice < 2 ? raw : type.Encode(edges[raw % std::size(edges)]);
    }
    return type.Encode(choice < 8 ? static_cast<int8_t>(raw) / 4.0L : static_cast<int32_t>(raw) / 0x1p28L);
}

uint8_t *UbStart() { return reinterpret_cast<uint8_t *>(Ub<uint8_t>(0, 4 * Model::TENSOR_BYTES).GetPhyAddr()); }

} // namespace

Real Type::Decode(uint64_t raw) const
{
    raw &= Ones(bits);
    const bool negative = isSigned && raw >> (bits - 1) != 0;
    if (!IsFloat()) {
        return negative ? raw - std::ldexp(1.0L, bits) : raw;
    }
    const int field = (raw & Ones(bits - 1)) >> fraction;
    const uint64_t rest = raw & Ones(fraction);
    const Real magnitude = field == 2 * Bias() + 1 ? (rest != 0 ? NAN : INFINITY)
                                                   : std::ldexp(Real(rest + (field != 0 ? Ones(fraction) + 1 : 0)),
                                                                std::max(field, 1) - Bias() - fraction);
    return negative ? -magnitude : magnitude;
}

Real Type::Round(Real value, RoundMode mode) const
{
    if (!IsFloat()) {
        const Real highest = Ones(bits - isSigned);
        return value != value ? 0 : std::clamp(RoundToWhole(value, mode), isSigned ? -highest - 1 : 0, highest);
    }
    if (value == 0 || !std::isfinite(value)) {
        return value;
    }
    const int step = std::max(std::ilogb(value), 1 - Bias()) - fraction;
    const Real rounded = std::ldexp(RoundToWhole(std::ldexp(value, -step), mode), step);
    const Real largest = std::ldexp(Real(Ones(fraction + 1)), Bias() - fraction);
    const bool staysFinite = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD ||
                             mode == (value > 0 ? RoundMode::CAST_FLOOR : RoundMode::CAST_CEIL);
    return std::abs(rounded) <= largest ? rounded : std::copysign(staysFinite ? largest : Real(INFINITY), value);
}

uint64_t Type::Encode(Real value) const
{
    if (!IsFloat()) {
        return value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
    }
    const Real magnitude = std::abs(Round(value));
    const uint64_t sign = uint64_t{std::signbit(value)} << (bits - 1);
    if (!std::isfinite(magnitude)) {
        return sign | uint64_t(2 * Bias() + 1) << fraction | uint64_t{value != value} << (fraction - 1);
    }
    const int exponent = magnitude == 0 ? 1 - Bias() : std::max(std::ilogb(magnitude), 1 - Bias());
    return sign |
           ((uint64_t(exponent + Bias() - 1) << fraction) + uint64_t(std::ldexp(magnitude, fraction - exponent)));
}

std::vector<Form> Form::Samples(uint32_t lanes)
{
    // Lanes go in pairs, for the sake of int4b_t.
    const uint64_t low = 0xc3f0'0fcc'ff00'30f3 & Ones(lanes), high = lanes > 64 ? 0x3c00'0000'0f0f'c003 : 0;
    return {{COUNT, lanes, 2, 0, {}, {}, {}},
            {COUNT, lanes, 3 * lanes + 22, 0, {}, {}, {}},
            {LENGTH, lanes, lanes, 3, {}, {1, 1, 1}, {8, 8, 8}},
            {LENGTH, lanes, lanes - 6, 3, {}, {1, 2, 0}, {9, 0, 3}},
            {BITS, lanes, 0, 2, {low, high}, {3, 1, 2}, {25, 5, 17}},
            {REGISTER, lanes, 0, 2, {low, high}, {1, 1, 1}, {8, 8, 8}},
            {COUNTER, lanes, 2 * lanes + 10, 1, {}, {1, 1, 2}, {10, 8, 16}}};
}

void Form::ForEachLane(const std::function<void(uint32_t, uint32_t)> &visit) const
{
    const bool isCounted = kind == COUNT || kind == COUNTER;
    for (uint32_t i = 0; i < (isCounted ? count : repeats * lanes); ++i) {
        const uint32_t lane = i % lanes;
        if (isCounted || (kind == LENGTH ? lane < count : (mask[lane / 64] >> lane % 64 & 1) != 0)) {
            visit(i / lanes, lane);
        }
    }
}

uint32_t Form::Index(int operand, Type type, uint32_t repeat, uint32_t lane) const
{
    const uint32_t perBlock = 256 / type.bits;
    return kind == COUNT ? repeat * lanes + lane
                         : (repeat * stride[operand] + lane / perBlock * block[operand]) * perBlock + lane % perBlock;
}

Model::Model(std::initializer_list<Type> types, uint64_t seed, bool isTame)
    : types_(types), before_(types.size() * TENSOR_BYTES)
{
    // Encoding is slow, so the values repeat, with a period that no stride shares.
    constexpr uint32_t PERIOD = 251;
    for (size_t tensor = 0; tensor < types_.size(); ++tensor) {
        const uint32_t count = PERIOD * 8 / std::min(types_[tensor].bits, 8u), bytes = count * types_[tensor].bits / 8;
        for (uint32_t i = 0; i < count; ++i) {
            PutBits(before_, tensor, i, Sample(types_[tensor], (seed * 4 + tensor) * 1000 + i, isTame));
        }
        uint8_t *start = before_.data() + tensor * TENSOR_BYTES;
        for (uint32_t at = bytes; at < TENSOR_BYTES; at += bytes) {
            std::memcpy(start + at, start, std::min(bytes, TENSOR_BYTES - at));
        }
    }
    after_ = before_;
    std::memcpy(UbStart(), before_.data(), before_.size());
}

void Model::Set(int tensor, uint32_t index, Real value)
{
    PutBits(before_, tensor, index, types_[tensor].Encode(value));
    Expect(tensor, index, value);
    const uint32_t at = tensor * TENSOR_BYTES + index * types_[tensor].bits / 8;
    std::memcpy(UbStart() + at, before_.data() + at, types_[tensor].bits / 8);
}

uint64_t Model::GetBits(const std::vector<uint8_t> &memory, int tensor, uint32_t index) const
{
    const uint32_t bits = types_[tensor].bits;
    CHECK(index < TENSOR_BYTES * 8 / bits);
    uint64_t raw = 0;
    std::memcpy(&raw, memory.data() + tensor * TENSOR_BYTES + index * bits / 8, (bits + 7) / 8);
    return raw >> index * bits % 8 & Ones(bits);
}

void Model::PutBits(std::vector<uint8_t> &memory, int tensor, uint32_t index, uint64_t raw)
{
    const uint32_t bits = types_[tensor].bits, shift = index * bits % 8;
    CHECK(index < TENSOR_BYTES * 8 / bits);
    uint8_t *place = memory.data() + tensor * TENSOR_BYTES + index * bits / 8;
    raw = bits < 8 ? (*place & ~(Ones(bits) << shift)) | (raw & Ones(bits)) << shift : raw;
    std::memcpy(place, &raw, (bits + 7) / 8);
}

void Model::Verify(const std::string &what, int ulps) const
{
    const std::vector<uint8_t> actual(UbStart(), UbStart() + after_.size());
    for (uint32_t at = 0; at < actual.size(); at += 32) {
        if (std::memcmp(&actual[at], &after_[at], 32) == 0) {
            continue;
        }
        const int tensor = at / TENSOR_BYTES;
        const Type type = types_[tensor];
        for (uint32_t i = at % TENSOR_BYTES * 8 / type.bits, end = i + 256 / type.bits; i < end; ++i) {
            const int64_t got = GetBits(actual, tensor, i), wanted = GetBits(after_, tensor, i);
            const bool isClose = type.IsFloat() && (std::abs(got - wanted) <= ulps ||
                                                    (std::isnan(type.Decode(got)) && std::isnan(type.Decode(wanted))));
            if (got != wanted && !isClose) {
                std::ostringstream message;
                message << what << ": element " << i << " of tensor " << tensor << " (" << type.bits << " bits) is "
                        << type.Decode(got) << std::hex << " (0x" << got << "), expected " << type.Decode(wanted)
                        << " (0x" << wanted << ")";
                check::Fail(__FILE__, __LINE__, message.str());
            }
        }
    }
}

void InKernel(const std::function<void()> &body)
{
    for (const bool check : {false, true}) {
        Launch launch;
        launch.spec.check = check;
        launch.Run([&] {
            InitSocState();
            body();
        });
    }
}

void ForEachForm(uint32_t widestBits, const std::function<void(const Form &, uint64_t)> &body)
{
    uint64_t seed = 0;
    for (const Form &form : Form::Samples(2048 / widestBits)) {
        InKernel([&] { body(form, ++seed); });
    }
}

Real Larger(Real a, Real b) { return a != a || a > b || (a == b && std::signbit(b)) ? a : b; }
Real Smaller(Real a, Real b) { return -Larger(-a, -b); }
