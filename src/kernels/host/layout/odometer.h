// Walks a box of any rank through two tensors at once.
#pragma once

#include <cstdint>
#include <vector>

namespace atb::kernels {

/// An axis of the box, with the step that it takes in the source and in the target.
struct BoxAxis {
    int64_t extent = 1;
    int64_t from = 0;
    int64_t to = 0;
};

/// Outermost first.
using Box = std::vector<BoxAxis>;

inline int64_t Volume(const Box &box)
{
    int64_t volume = 1;
    for (const BoxAxis &axis : box) {
        volume *= axis.extent;
    }
    return volume;
}

/// The same walk in as few axes as possible.
inline Box MergeAxes(const Box &box)
{
    Box merged;
    for (const BoxAxis &axis : box) {
        if (axis.extent == 1) {
            continue;
        }
        if (!merged.empty() && merged.back().from == axis.from * axis.extent &&
            merged.back().to == axis.to * axis.extent) {
            merged.back() = {merged.back().extent * axis.extent, axis.from, axis.to};
        } else {
            merged.push_back(axis);
        }
    }
    return merged;
}

/// Removes the innermost axis and returns it. An empty box gives an axis of one element.
inline BoxAxis TakeInnermost(Box &box)
{
    if (box.empty()) {
        return {};
    }
    const BoxAxis axis = box.back();
    box.pop_back();
    return axis;
}

class Odometer {
public:
    /// Repeat's box, the largest, has two axes for each of a tensor's eight.
    static constexpr size_t MAX_AXES = 16;

    /// Starts at the box's element number `start`, counted in row-major order.
    Odometer(const Box &box, int64_t start) : axes_(box.data()), rank_(box.size())
    {
        for (size_t i = rank_; i-- > 0;) {
            position_[i] = start == 0 ? 0 : start % axes_[i].extent;
            start = start == 0 ? 0 : start / axes_[i].extent;
            from += position_[i] * axes_[i].from;
            to += position_[i] * axes_[i].to;
        }
    }

    /// The coordinate on an axis; 0 is the innermost.
    int64_t Inner(size_t axis) const { return position_[rank_ - 1 - axis]; }

    void Next()
    {
        for (size_t i = rank_; i-- > 0;) {
            if (++position_[i] < axes_[i].extent) {
                from += axes_[i].from;
                to += axes_[i].to;
                return;
            }
            position_[i] = 0;
            from -= (axes_[i].extent - 1) * axes_[i].from;
            to -= (axes_[i].extent - 1) * axes_[i].to;
        }
    }

    int64_t from = 0;
    int64_t to = 0;

private:
    const BoxAxis *axes_;
    size_t rank_;
    int64_t position_[MAX_AXES];
};

} // namespace atb::kernels
