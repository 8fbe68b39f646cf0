// One rank's part in a collective, planned ahead: who takes part, and which bytes go where.
#pragma once

#include <string>
#include <vector>

#include "simd/collective/collective.h"

namespace atb_py::comm {

/// The largest group. Its counts, and a description, fit in a small packet.
constexpr int MAX_GROUP_SIZE = 1024;

/// Bytes of the input or of the output.
struct Piece {
    size_t offset = 0;
    size_t bytes = 0;
};

struct Collective {
    enum Kind {
        MOVE,       ///< Member j gets `sends[j]`, and what it sends goes to `receives[j]`.
        REDUCE,     ///< Member j gets `sends[j]`. What all send here is reduced to the start of the output.
        ALL_REDUCE, ///< As REDUCE, with the whole input as every piece. The output may be the input.
    };

    Kind kind = MOVE;
    /// Such as "AllReduce (sum) of float32 [4, 5]". The members compare theirs before anything is written, so it holds
    /// all that they must agree on, except for what `comparesCounts` covers.
    std::string description;
    std::vector<int> members; ///< The ranks that take part, this one among them, in the order of reduction.
    std::vector<Piece> sends;
    std::vector<Piece> receives;
    bool comparesCounts = false; ///< Whether to check that each member receives as much as the other sends it.
    size_t elementBytes = 1;
    simd::ReduceRanks reduce = nullptr;
    Piece zeroed; ///< The part of the output that nothing arrives in.
};

} // namespace atb_py::comm
