#include "harness.h"

TEST(AddKernelSumsAwkwardSizes)
{
    for (const auto &[count, blocks] : {std::pair{1, 1}, {91, 3}, {4096, 8}, {100003, 47}, {2200001, 40}}) {
        auto x = Scrambled<int32_t>(count, 1), y = Scrambled<int32_t>(count, 2), z = std::vector<int32_t>(count);
        Launch launch(blocks);
        const auto xGm = launch.In(x), yGm = launch.In(y), zGm = launch.Out(z);
        launch.Run([&] { AddKernel(xGm, yGm, zGm, z.size(), 1000); });
        for (size_t i = 0; i < z.size(); ++i) {
            CHECK(static_cast<uint32_t>(z[i]) == static_cast<uint32_t>(x[i]) + static_cast<uint32_t>(y[i]));
        }
    }
}
