// Which bytes go where in the collectives that several operators use, and the checks of counts and displacements.
#pragma once

#include "ops/collective/group.h"

namespace atb {

/// Ranks of a group, in the order of their pieces.
using Members = std::vector<int>;

/// `count` ranks, from `first` on, `step` apart.
Members RanksFrom(int first, int count, int step = 1);

/// `field` must be "sum", "max", "min" or, if `withProd`, "prod".
void CheckReduction(const char *field, const std::string &reduction, bool withProd);

/// Nothing is sent or received yet. `description` must hold all that the members have to agree on.
Collective Moving(std::string description, Members members, aclDataType dtype);
Collective Reducing(std::string description, Members members, aclDataType dtype, const std::string &reduction);

/// `name` is the operator's, and `x` is each member's input.
Collective AllReducing(const char *name, Members members, const TensorDesc &x, const std::string &reduction);
Collective ReduceScattering(const char *name, Members members, const TensorDesc &x, const std::string &reduction);
Collective AllGathering(const char *name, Members members, const TensorDesc &x);

/// `bytes` cut into `count` equal pieces.
std::vector<Piece> EqualPieces(size_t bytes, size_t count);

/// A list of counts with its list of displacements, both in elements.
struct Ranges {
    /// Throws PARAM for a list of another length than `size`, or a negative entry.
    void CheckEntries(int64_t size) const;
    /// The sum of the counts; throws PARAM if it overflows.
    int64_t Total() const;
    /// `what` is that which has `limit` elements.
    void CheckWithin(int64_t limit, const char *what, Status status) const;
    /// Throws PARAM if two ranges share an element.
    void CheckApart() const;
    std::vector<Piece> Pieces(aclDataType dtype) const;

    const char *countsName;
    std::vector<int64_t> counts;
    const char *displacementsName;
    std::vector<int64_t> displacements;
};

/// The two host inputs of these names.
Ranges HostRanges(In in, const char *counts, const char *displacements);

/// For AllGatherV and ReduceScatterV: inputs 1 to 4 are vectors, and the first three have these lengths.
void CheckCountInputs(In in, const Shape &lengths);

} // namespace atb
