// What the collective operators share: the rules for their group's fields, and the step that communicates.
#pragma once

#include <functional>

#include "comm/collective.h"
#include "ops/op_def.h"

namespace atb {

using atb_py::comm::Collective;
using atb_py::comm::Piece;

/// The fields that every collective's parameter has.
struct Group {
    template <class Param>
    explicit Group(const Param &p, Status statusIfEmpty = ERROR_COMM_EMPTY)
        : rank(p.rank), rankSize(p.rankSize), rankRoot(p.rankRoot), backend(p.backend), hcclComm(p.hcclComm),
          commMode(p.commMode), rankTableFile(p.rankTableFile), commDomain(p.commDomain), emptyStatus(statusIfEmpty)
    {
    }

    void CheckBackend(const std::vector<std::string> &backends) const;
    /// The checks of CreateOperation.
    void Check(const std::vector<std::string> &backends) const;
    /// For the shapes that depend on rankSize, which creation leaves unchecked if a communicator or a table is given.
    int64_t RequireSize() const;

    int rank, rankSize, rankRoot;
    const std::string &backend;
    HcclComm hcclComm;
    infer::CommMode commMode;
    const std::string &rankTableFile;
    const std::string &commDomain;
    Status emptyStatus; ///< What Execute returns if the group could not be formed.
};

/// The last check of CreateOperation, and the only one of CreateHcclComm.
void CheckRankNumbers(int rank, int rankSize, int rankRoot);

/// This rank's part, for its place in the group as that turns out to be.
using CollectiveFor = std::function<Collective(int rank, int size)>;

/// Forms the group, if this is its first Setup, and adds the collective to the plan.
void AddCollective(KernelPlan &plan, const Group &group, const Operand &input, const Operand &output,
                   const CollectiveFor &collectiveFor);

} // namespace atb
