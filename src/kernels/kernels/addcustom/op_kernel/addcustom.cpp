// z = x + y in int32. Each core streams its share through UB, one tile at a time.
#include "kernel_operator.h"
#include "kernels/addcustom/tiling/tiling_data.h"

using namespace AscendC;

namespace {

// While the vector unit works on one buffer, the copy engines fill and drain the other.
constexpr uint8_t BUFFERS_PER_QUEUE = 2;

class AddcustomCore {
public:
    __aicore__ inline AddcustomCore(TPipe &pipe, GM_ADDR x, GM_ADDR y, GM_ADDR z,
                                    const AsdOps::AddcustomTilingData &tiling)
        : tileLength_(static_cast<uint32_t>(tiling.tileLength))
    {
        const uint64_t start = static_cast<uint64_t>(GetBlockIdx()) * tiling.blockLength;
        const uint64_t left = tiling.totalLength - start;
        length_ = left < tiling.blockLength ? left : tiling.blockLength;
        x_.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t *>(x) + start, length_);
        y_.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t *>(y) + start, length_);
        z_.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t *>(z) + start, length_);

        const uint32_t tileBytes = tileLength_ * sizeof(int32_t);
        pipe.InitBuffer(xQueue_, BUFFERS_PER_QUEUE, tileBytes);
        pipe.InitBuffer(yQueue_, BUFFERS_PER_QUEUE, tileBytes);
        pipe.InitBuffer(zQueue_, BUFFERS_PER_QUEUE, tileBytes);
    }

    __aicore__ inline void Run()
    {
        for (uint64_t offset = 0; offset < length_; offset += tileLength_) {
            const uint32_t count =
                length_ - offset < tileLength_ ? static_cast<uint32_t>(length_ - offset) : tileLength_;
            Load(xQueue_, x_[offset], count);
            Load(yQueue_, y_[offset], count);
            Compute(count);
            Store(z_[offset], count);
        }
    }

private:
    using InQueue = TQue<TPosition::VECIN, 1>;

    // DataCopy would drop a tail of less than 32 bytes; DataCopyPad moves exactly the bytes asked for.
    __aicore__ static inline DataCopyExtParams Exactly(uint32_t count)
    {
        return {1, static_cast<uint32_t>(count * sizeof(int32_t)), 0, 0, 0};
    }

    __aicore__ static inline void Load(InQueue &queue, const GlobalTensor<int32_t> &source, uint32_t count)
    {
        LocalTensor<int32_t> tile = queue.AllocTensor<int32_t>();
        DataCopyPad(tile, source, Exactly(count), DataCopyPadExtParams<int32_t>());
        queue.EnQue(tile);
    }

    __aicore__ inline void Compute(uint32_t count)
    {
        LocalTensor<int32_t> x = xQueue_.DeQue<int32_t>();
        LocalTensor<int32_t> y = yQueue_.DeQue<int32_t>();
        LocalTensor<int32_t> z = zQueue_.AllocTensor<int32_t>();
        Add(z, x, y, static_cast<int32_t>(count));
        zQueue_.EnQue(z);
        xQueue_.FreeTensor(x);
        yQueue_.FreeTensor(y);
    }

    __aicore__ inline void Store(const GlobalTensor<int32_t> &target, uint32_t count)
    {
        LocalTensor<int32_t> z = zQueue_.DeQue<int32_t>();
        DataCopyPad(target, z, Exactly(count));
        zQueue_.FreeTensor(z);
    }

    InQueue xQueue_;
    InQueue yQueue_;
    TQue<TPosition::VECOUT, 1> zQueue_;
    GlobalTensor<int32_t> x_;
    GlobalTensor<int32_t> y_;
    GlobalTensor<int32_t> z_;
    uint64_t length_;
    uint32_t tileLength_;
};

} // namespace

extern "C" __global__ __aicore__ void addcustom(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR tiling)
{
    const auto *stored = reinterpret_cast<const __gm__ AsdOps::AddcustomTilingData *>(tiling);
    TPipe pipe;
    AddcustomCore core(pipe, x, y, z, {stored->totalLength, stored->blockLength, stored->tileLength});
    core.Run();
}
