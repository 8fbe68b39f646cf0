#include <cstring>

#include "host/elementwise/tiling.h"
#include "host/layout/blocks.h"
#include "mki/host_kernel.h"

namespace atb::kernels {
namespace {

/// Broadcast operands are written out in pieces of at most this many elements, so one loop serves every layout.
constexpr int64_t PIECE = 1024;
/// From this length on, a row repays a call of the loop, and is read where it lies.
constexpr int64_t LONG_ROW = 128;

/// Fills whole 16 bytes, so it may write past `count` elements.
inline void RepeatElement(uint8_t *target, const uint8_t *element, int64_t elementBytes, int64_t count)
{
    uint64_t pattern = *element * 0x0101010101010101u;
    if (elementBytes == 2) {
        pattern = *reinterpret_cast<const uint16_t *>(element) * 0x0001000100010001u;
    } else if (elementBytes == 4) {
        pattern = *reinterpret_cast<const uint32_t *>(element) * 0x0000000100000001u;
    } else if (elementBytes == 8) {
        pattern = *reinterpret_cast<const uint64_t *>(element);
    }
    const uint64_t __attribute__((vector_size(16))) twice = {pattern, pattern};
    for (int64_t done = 0; done < count * elementBytes; done += sizeof(twice)) {
        std::memcpy(target + done, &twice, sizeof(twice));
    }
}

/// Gives an operand's elements for a run of output positions, as one contiguous row.
class OperandReader {
public:
    OperandReader(const Mki::HostArgs &args, const MapTiling &t, size_t operand)
        : t_(t), view_(t.views[operand]), bytes_(t.inputBytes[operand]),
          data_(bytes_ > 0 ? args.In(operand) + view_.offset * bytes_ : nullptr)
    {
        int64_t denseStride = 1;
        for (size_t axis = 0; axis < t.rank; denseStride *= t.extents[axis++]) {
            isDense_ = isDense_ && view_.strides[axis] == denseStride;
        }
    }

    bool CopiesLongRows() const { return data_ != nullptr && view_.strides[0] == 0; }
    bool IsDense() const { return data_ == nullptr || isDense_; }

    const void *Read(int64_t position, int64_t count)
    {
        if (IsDense()) {
            return data_ + position * bytes_;
        }
        int64_t index[MAX_DIM] = {}, offset = 0;
        for (size_t axis = 0; position > 0; position /= t_.extents[axis++]) {
            index[axis] = position % t_.extents[axis];
            offset += index[axis] * view_.strides[axis];
        }
        const bool inOneRow = index[0] + count <= t_.extents[0];
        if (inOneRow && view_.strides[0] == 1) {
            return data_ + offset * bytes_;
        }
        // Within one row, or within rows that are all the same, the offset alone decides what the piece holds.
        const bool recurs =
            inOneRow || (view_.strides[1] == 0 && index[0] + count <= (t_.extents[1] - index[1]) * t_.extents[0]);
        if (!recurs || offset != repeated_ || count > repeats_) {
            repeated_ = recurs ? offset : -1;
            repeats_ = count;
            Collect(index, offset, count);
        }
        return piece_;
    }

private:
    void Collect(int64_t *index, int64_t offset, int64_t count)
    {
        for (uint8_t *target = piece_; count > 0;) {
            const int64_t run = std::min(count, t_.extents[0] - index[0]);
            if (view_.strides[0] == 0) {
                RepeatElement(target, data_ + offset * bytes_, bytes_, run);
            } else {
                CopyBytes(target, data_ + offset * bytes_, run * bytes_);
            }
            target += run * bytes_;
            count -= run;
            offset -= index[0] * view_.strides[0];
            index[0] = 0;
            for (size_t axis = 1; axis < t_.rank; ++axis) {
                offset += view_.strides[axis];
                if (++index[axis] < t_.extents[axis]) {
                    break;
                }
                offset -= index[axis] * view_.strides[axis];
                index[axis] = 0;
            }
        }
    }

    const MapTiling &t_;
    const MapView &view_;
    const int64_t bytes_;
    const uint8_t *const data_;
    bool isDense_ = true;
    int64_t repeated_ = -1, repeats_ = 0; // The piece holds so many elements, from this offset on.
    alignas(64) uint8_t piece_[PIECE * sizeof(int64_t) + 16];
};

} // namespace

ATB_HOST_KERNEL(MapKernel, MapTiling)
{
    OperandReader a(args, t, 0), b(args, t, 1), c(args, t, 2);
    const bool isDense = a.IsDense() && b.IsDense() && c.IsDense();
    const int64_t width = t.extents[0], end = t.elements.End(block);
    const bool byRows = !isDense && width >= LONG_ROW;
    const bool copies = byRows ? a.CopiesLongRows() || b.CopiesLongRows() || c.CopiesLongRows() : !isDense;
    const int64_t piece = copies && !byRows ? PIECE / width * width : PIECE;
    for (int64_t position = t.elements.Begin(block), count = 0; position < end; position += count) {
        count = byRows ? std::min(end - position, width - position % width) : end - position;
        count = copies ? std::min(count, piece) : count;
        t.loop({static_cast<size_t>(count), args.Out(0) + position * t.outputBytes, a.Read(position, count),
                b.Read(position, count), c.Read(position, count), t.scalars, t.bytesAhead});
    }
}

ATB_HOST_KERNEL(DynamicQuantKernel, DynamicQuantTiling)
{
    const simd::ElementType type = ElementTypeOf(args.InType(0));
    const size_t width = t.width, bytes = width * SizeOf(type);
    const auto quantize = simd::Quantize()[t.swigluRun != 0 ? simd::ElementType::Float32 : type].dynamic;
    ScratchFloats gated(t.swigluRun != 0 ? width : 0);
    for (int64_t row = t.rows.Begin(block); row < t.rows.End(block); ++row) {
        const void *values = args.In(0) + row * bytes;
        for (size_t i = 0, run = t.swigluRun; run != 0 && i < width; i += run) {
            const uint8_t *gate = args.In(0) + 2 * (row * bytes + i * SizeOf(type));
            simd::FloatMaps()[type].swigluToFloat({run,
                                                   gated.Data() + i,
                                                   gate,
                                                   gate + run * SizeOf(type),
                                                   nullptr,
                                                   {},
                                                   BytesAheadInHalves(2 * run * SizeOf(type))});
            values = gated.Data();
        }
        args.Out<float>(1)[row] = quantize(values, args.Out<int8_t>(0) + row * width, width);
    }
}

ATB_HOST_KERNEL(SwigluGradientKernel, SwigluGradientTiling)
{
    const simd::ElementType type = ElementTypeOf(args.InType(0));
    const size_t bytes = t.width * SizeOf(type);
    const auto gradient = simd::FloatMaps()[type].swigluGradient;
    for (int64_t row = t.rows.Begin(block); row < t.rows.End(block); ++row) {
        gradient(args.In(0) + row * bytes, args.In(1) + 2 * row * bytes, args.Out(0) + 2 * row * bytes, t.width);
    }
}

} // namespace atb::kernels
