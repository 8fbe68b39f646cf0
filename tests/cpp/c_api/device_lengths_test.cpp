// SelfAttention's lengths may be on the device as well as on the host, which only C++ can arrange.
#include "c_rig.h"

/// The rows of each sequence's key cache that a decode step writes. The host says rows 1 and 2.
static Values RowsWritten(const Values &deviceEnds, const Values &deviceLengths)
{
    constexpr int64_t ROWS = 4, WIDTH = 16;
    CRig r;
    atb::infer::SelfAttentionParam param;
    param.headNum = 1;
    param.calcType = param.DECODER;
    const auto filled = [&](const Shape &shape, float value) {
        return r.Random(ACL_FLOAT16, shape, value, value).tensor;
    };
    const auto lengths = [&](const Values &onHost, const Values &onDevice) {
        atb::Tensor tensor = r.Lengths(onHost).tensor;
        tensor.deviceData = onDevice.empty() ? nullptr : r.Integers({2}, onDevice).tensor.deviceData;
        return tensor;
    };
    const atb::Tensor token = filled({2, WIDTH}, 1), keys = filled({1, 2, ROWS, WIDTH}, 0);
    const Owned operation(Create(param));
    r.Run(*operation, {{token, token, token, keys, filled({1, 2, ROWS, WIDTH}, 0), lengths({2, 3}, deviceEnds),
                        lengths({1, 1}, deviceLengths), r.Integers({1}, {0}).tensor},
                       {filled({2, WIDTH}, 0)}});

    Values rows;
    const Values pairs = Read(keys);
    for (int32_t row = 0; row < 2 * ROWS; ++row) {
        if (pairs[row * WIDTH / 2] != 0) {
            rows.push_back(row % ROWS);
        }
    }
    return rows;
}

TEST(DeviceLengthsPlaceTheNewTokens)
{
    CHECK(RowsWritten({1, 4}, {1, 1}) == (Values{0, 3}));
    CHECK(RowsWritten({2, 3}, {1, 1}) == (Values{1, 2}));
}

TEST(HostLengthsApplyWithoutUsableOnesOnTheDevice)
{
    CHECK(RowsWritten({1, 4}, {}) == (Values{1, 2}));
    CHECK(RowsWritten({0, 0}, {0, 0}) == (Values{1, 2}));
    CHECK(RowsWritten({-1, -1}, {-1, -1}) == (Values{1, 2}));
    CHECK(RowsWritten({1, 5}, {1, 1}) == (Values{1, 2}));
}
