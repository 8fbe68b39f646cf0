// Operations and graphs made of Addcustom.
#pragma once

#include "rig.h"

inline atb::Operation *NewAdd(int dim = 0) { return Create(atb::infer::AddcustomParam{dim}); }

inline atb::Node MakeNode(atb::Operation *operation, const atb::SVector<uint32_t> &in,
                          const atb::SVector<uint32_t> &out)
{
    return {operation, in, out, {}, {}};
}

inline atb::Node AddNode(uint32_t x, uint32_t y, uint32_t z) { return MakeNode(NewAdd(), {x, y}, {z}); }

/// output = x + length * y.
inline atb::GraphParam Chain(uint32_t length)
{
    atb::GraphParam graph{"Chain", 2, 1, length - 1, {}};
    for (uint32_t i = 0; i < length; ++i) {
        graph.nodes.push_back(AddNode(i == 0 ? 0 : 2 + i, 1, i + 1 == length ? 2 : 3 + i));
    }
    return graph;
}

/// A rig with two inputs and an output of one shape.
struct Sum : Rig {
    explicit Sum(const Shape &shape = {7, 13})
        : x(Varied(atb::Utils::GetTensorNumel(Int32(shape)), 1)), y(Varied(x.size(), 2)),
          pack{{Tensor(shape, x), Tensor(shape, y)}, {Tensor(shape)}}
    {
    }

    Values Output() const { return Read(pack.outTensors[0]); }
    bool OutputIsUntouched() const { return Output() == Values(x.size()); }

    Values x;
    Values y;
    atb::VariantPack pack;
};
