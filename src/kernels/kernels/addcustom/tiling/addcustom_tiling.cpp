#include "addcustom_tiling.h"

#include <algorithm>
#include <cstring>

#include <mki/utils/math/math.h>
#include <mki/utils/platform/platform_info.h>

#include "tiling_data.h"

namespace AsdOps {
namespace {

// Shares start on 512-byte boundaries, which the NPU's DMA prefers.
constexpr uint64_t SHARE_ALIGNMENT = 512 / sizeof(int32_t);
// Below this, starting another core costs more than it saves.
constexpr uint64_t MIN_SHARE = 8192;
// Two inputs and an output, each double-buffered.
constexpr uint64_t BUFFER_COUNT = 6;

} // namespace

Mki::Status AddcustomTiling(const Mki::LaunchParam &launchParam, Mki::KernelInfo &kernelInfo)
{
    using Mki::Utils::CeilDiv;
    using Mki::Utils::RoundDown;
    using Mki::Utils::RoundUp;

    const auto total = static_cast<uint64_t>(launchParam.GetInTensor(0).Numel());
    if (total == 0) {
        return Mki::Status::FailStatus(Mki::ERROR_INVALID_VALUE, "x has no elements");
    }
    auto &platform = Mki::PlatformInfo::Instance();
    const uint64_t cores = platform.GetCoreNum(Mki::CoreType::CORE_TYPE_VECTOR);
    const uint64_t largestTile = RoundDown(platform.GetUbSize() / BUFFER_COUNT / sizeof(int32_t), SHARE_ALIGNMENT);

    AddcustomTilingData tiling{};
    tiling.totalLength = total;
    tiling.blockLength = RoundUp(std::max(CeilDiv(total, cores), MIN_SHARE), SHARE_ALIGNMENT);
    tiling.tileLength = std::min(largestTile, RoundUp(total, SHARE_ALIGNMENT));
    std::memcpy(kernelInfo.GetTilingHostAddr(), &tiling, sizeof(tiling));
    kernelInfo.SetBlockDim(static_cast<uint32_t>(CeilDiv(total, tiling.blockLength)));
    return Mki::Status::OkStatus();
}

} // namespace AsdOps
