// The copies against a plain reference.
#include "reference.h"

namespace {

using Bytes = std::vector<uint8_t>;

constexpr uint32_t SIZE = 2048;

/// Runs `copy` on scrambled global memory and UB, and `reference` on the same bytes, and compares both memories.
template <class T>
void CheckCopy(const std::function<void(const GlobalTensor<T> &, const LocalTensor<T> &)> &copy,
               const std::function<void(Bytes &gm, Bytes &ub)> &reference)
{
    Bytes gm = Scrambled<uint8_t>(SIZE, 1), ub = Scrambled<uint8_t>(SIZE, 2), expectedGm = gm, expectedUb = ub;
    reference(expectedGm, expectedUb);
    Launch launch;
    const auto global = launch.In(gm).ReinterpretCast<T>();
    const bool wasChecking = atb_py::ascendc::CheckingIsOn();
    atb_py::ascendc::SetChecking(false); // Some of these copies are hazards.
    launch.Run([&] {
        auto *local = reinterpret_cast<uint8_t *>(Ub<uint8_t>(0, SIZE).GetPhyAddr());
        std::memcpy(local, ub.data(), SIZE);
        copy(global, Ub<T>(0, SIZE / sizeof(T)));
        std::memcpy(ub.data(), local, SIZE);
    });
    atb_py::ascendc::SetChecking(wasChecking);
    CHECK(gm == expectedGm);
    CHECK(ub == expectedUb);
}

void CopyRuns(uint8_t *dst, uint32_t dstPitch, const uint8_t *src, uint32_t srcPitch, uint32_t bytes, uint32_t count)
{
    for (uint32_t i = 0; i < bytes * count; ++i) {
        dst[i / bytes * dstPitch + i % bytes] = src[i / bytes * srcPitch + i % bytes];
    }
}

template <class T> void CheckAtomics()
{
    const Type type = Type::Of<T>();
    for (const int mode : {0, 1, 2}) {
        constexpr uint32_t blocks = 40, count = 37;
        const auto valueOf = [](uint32_t block, uint32_t i) { return Real(Scramble(block * 64 + i) % 7) - 3; };
        const auto encode = [&](Real value) {
            const uint64_t raw = type.Encode(value);
            return atb_py::ascendc::LoadElement<T>(&raw);
        };
        std::vector<T> z(count, encode(1));
        Launch launch(blocks);
        const auto zGm = launch.In(z);
        launch.Run([&] {
            InitSocState();
            for (uint32_t i = 0; i < count; ++i) {
                Ub<T>(0, count).SetValue(i, encode(valueOf(GetBlockIdx(), i)));
            }
            mode == 0 ? SetAtomicAdd<T>() : mode == 1 ? SetAtomicMax<T>() : SetAtomicMin<T>();
            DataCopyPad(zGm, Ub<T>(0, count), DataCopyExtParams{1, count * sizeof(T), 0, 0, 0});
            SetAtomicNone();
        });
        for (uint32_t i = 0; i < count; ++i) {
            Real expected = 1;
            for (uint32_t block = 0; block < blocks; ++block) {
                const Real value = valueOf(block, i);
                expected = mode == 0   ? expected + value
                           : mode == 1 ? Larger(expected, value)
                                       : Smaller(expected, value);
            }
            CHECK_EQ(type.Decode(atb_py::ascendc::ScalarBits(z[i])), expected);
        }
    }
}

} // namespace

TEST(DataCopyMovesWholeBlocksOnly)
{
    for (const uint32_t count : {0, 15, 16, 57}) {
        const uint32_t bytes = count / 16 * 32;
        CheckCopy<half>([&](auto gm, auto ub) { DataCopy(ub[16], gm[3], count); },
                        [&](Bytes &gm, Bytes &ub) { CopyRuns(&ub[32], 0, &gm[6], 0, bytes, 1); });
        CheckCopy<half>([&](auto gm, auto ub) { DataCopy(gm[3], ub[16], count); },
                        [&](Bytes &gm, Bytes &ub) { CopyRuns(&gm[6], 0, &ub[32], 0, bytes, 1); });
        CheckCopy<half>([&](auto, auto ub) { DataCopy(ub[512], ub, count); },
                        [&](Bytes &, Bytes &ub) { CopyRuns(&ub[1024], 0, &ub[0], 0, bytes, 1); });
    }
}

TEST(DataCopyStridesAreGapsInBlocks)
{
    const DataCopyParams runs{3, 2, 1, 4};
    CheckCopy<int64_t>([&](auto gm, auto ub) { DataCopy(ub, gm[1], runs); },
                       [](Bytes &gm, Bytes &ub) { CopyRuns(&ub[0], 192, &gm[8], 96, 64, 3); });
    CheckCopy<int8_t>([&](auto gm, auto ub) { DataCopy(gm[1], ub, runs); },
                      [](Bytes &gm, Bytes &ub) { CopyRuns(&gm[1], 192, &ub[0], 96, 64, 3); });
    CheckCopy<float>([&](auto, auto ub) { DataCopy(ub[256], ub, runs); },
                     [](Bytes &, Bytes &ub) { CopyRuns(&ub[1024], 192, &ub[0], 96, 64, 3); });
}

TEST(DataCopyPadFillsWholeBlocks)
{
    // Three runs of 38 bytes, which take two blocks each with or without their padding.
    const auto padded = [](uint32_t left, int filler) {
        return [=](Bytes &gm, Bytes &ub) {
            for (uint32_t i = 0; i < 3 * 64; ++i) {
                ub[i / 64 * 96 + i % 64] = filler < 0 ? gm[2 + i / 64 * 43 + i % 2] : filler >> i % 2 * 8;
            }
            CopyRuns(&ub[2 * left], 96, &gm[2], 43, 38, 3);
        };
    };
    const DataCopyExtParams runs{3, 38, 5, 1, 0};
    CheckCopy<int16_t>([&](auto gm, auto ub) { DataCopyPad(ub, gm[1], runs, {true, 0, 0, 9}); }, padded(0, -1));
    CheckCopy<int16_t>([&](auto gm, auto ub) { DataCopyPad(ub, gm[1], runs, {true, 3, 2, 0x1234}); },
                       padded(3, 0x1234));
    CheckCopy<int16_t>(
        [&](auto gm, auto ub) { SetPadValue<int16_t>(0x4321), DataCopyPad(ub, gm[1], runs, {false, 0, 2, 9}); },
        padded(0, 0x4321));
    CheckCopy<int16_t>(
        [&](auto gm, auto ub) {
            DataCopyPad(ub, gm[1], DataCopyParams{3, 38, 5, 1}, DataCopyPadParams{true, 1, 0, 7});
        },
        padded(1, 7));
}

TEST(DataCopyPadStoresExactly)
{
    CheckCopy<half>([](auto gm, auto ub) { DataCopyPad(gm[1], ub, DataCopyExtParams{3, 38, 1, 5, 0}); },
                    [](Bytes &gm, Bytes &ub) { CopyRuns(&gm[2], 43, &ub[0], 96, 38, 3); });
}

TEST(ALastBlockReadStopsAtTheEndOfTheArray)
{
    CheckCopy<uint8_t>([](auto gm, auto ub) { DataCopy(ub, gm[SIZE - 37], 64); },
                       [](Bytes &gm, Bytes &ub) {
                           std::fill_n(ub.begin(), 64, 0);
                           CopyRuns(&ub[0], 0, &gm[SIZE - 37], 0, 37, 1);
                       });
}

TEST(AtomicStoresCombineAcrossBlocks)
{
    CheckAtomics<int8_t>();
    CheckAtomics<int16_t>();
    CheckAtomics<int32_t>();
    CheckAtomics<half>();
    CheckAtomics<bfloat16_t>();
    CheckAtomics<float>();
}
