// What a tiling decides: the tiling data, the block count, scratch memory and extra arguments.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "mki/utils/SVector/SVector.h"
#include "mki/utils/status/status.h"

/// ATB's own header lacks KernelInfo::SetPartialOutput, so a call of it goes under a test of this macro.
#define ATB_PY_HAS_PARTIAL_OUTPUT 1

#pragma GCC visibility push(default)
namespace Mki {

class KernelInfo {
public:
    /// Zeroed memory of the size that the kernel's GetTilingSize gave; null for size 0.
    uint8_t *GetTilingHostAddr() { return tiling_.empty() ? nullptr : tiling_.data(); }
    uint64_t GetTilingSize() const { return tiling_.size(); }

    void SetBlockDim(uint32_t blockDim) { blockDim_ = blockDim; }
    uint32_t GetBlockDim() const { return blockDim_; }

    /// The key that the kernel tests with TILING_KEY_IS.
    void SetTilingId(uint64_t tilingId) { tilingId_ = tilingId; }
    uint64_t GetTilingId() const { return tilingId_; }

    /// Each entry becomes a workspace argument, after the outputs.
    MiniVector<uint64_t> &GetScratchSizes() { return scratchSizes_; }
    const MiniVector<uint64_t> &GetScratchSizes() const { return scratchSizes_; }

    /// Makes the argument at `argIndex` the hardware-synchronisation address.
    void SetHwsyncIdx(int64_t argIndex) { hwsyncIndex_ = argIndex; }

    /// Zeroes the first `size` bytes of an argument before each launch.
    void SetMemsetInfo(uint64_t argIndex, uint64_t size) { zeroedBytes_[argIndex] = size; }

    /// Tells the checker that the kernel leaves a part of this output unwritten on purpose. Outputs count from 0.
    void SetPartialOutput(uint64_t outputIndex) { partialOutputs_.insert(outputIndex); }

    /// Makes the argument at `argIndex` a tensor that holds `data`, converted to T.
    template <class T, class Items> bool AddConstTensorData(uint64_t argIndex, const Items &data)
    {
        std::vector<uint8_t> bytes;
        for (const auto &item : data) {
            const auto value = static_cast<T>(item);
            const auto *first = reinterpret_cast<const uint8_t *>(&value);
            bytes.insert(bytes.end(), first, first + sizeof(T));
        }
        return constants_.emplace(argIndex, std::move(bytes)).second;
    }

    template <class T> bool AddConstTensorData(uint64_t argIndex, const SVector<T> &data)
    {
        return AddConstTensorData<T, SVector<T>>(argIndex, data);
    }

private:
    friend class KernelBase;
    friend class AscendCLaunch;

    std::vector<uint8_t> tiling_;
    uint32_t blockDim_ = 0;
    uint64_t tilingId_ = 0;
    MiniVector<uint64_t> scratchSizes_;
    int64_t hwsyncIndex_ = -1;
    std::map<uint64_t, uint64_t> zeroedBytes_;
    std::set<uint64_t> partialOutputs_;
    std::map<uint64_t, std::vector<uint8_t>> constants_;
};

} // namespace Mki
#pragma GCC visibility pop
