// The collectives, as rounds of packets. Every transport runs the same rounds, and so gives the same bits.
#pragma once

#include "comm/collective.h"
#include "comm/failure.h"
#include "comm/transport.h"

namespace atb_py::comm {

/// The members came for different calls. All of them know it and nothing was written, so the group can go on.
class Disagreement : public Failure {
public:
    using Failure::Failure;
};

/// Runs one collective at a time. In the opening round each member tells every other what it came for, and small
/// pieces travel along with that.
class Algorithms {
public:
    explicit Algorithms(Transport &transport) : transport_(transport), skipped_(transport.size) {}

    void Run(const Collective &call, const uint8_t *input, uint8_t *output);

    /// Notes a call that was issued and will not run. Members that did run theirs must not take our next one for it.
    void Skip(const Collective &call);

private:
    void Open(const Collective &call, const uint8_t *input);
    void CheckAgreement(const Collective &call) const;
    void CheckCounts(const Collective &call) const;
    void Move(const Collective &call, const uint8_t *input, uint8_t *output);
    void Reduce(const Collective &call, const uint8_t *input, uint8_t *output);
    void AllReduce(const Collective &call, const uint8_t *input, uint8_t *output);
    void ReduceReceived(const Collective &call, const uint8_t *own, uint8_t *target, size_t bytes);

    /// Exchanges `sendOf(j)` of `source` with each other member j. What `receiveOf(j)` names goes to `target`, or stays
    /// with the transport if that is null. False if there was nothing to exchange.
    template <class SendOf, class ReceiveOf>
    bool Round(const Collective &call, const uint8_t *source, SendOf sendOf, uint8_t *target, ReceiveOf receiveOf);

    Transport &transport_;
    std::vector<uint64_t> skipped_; ///< By peer.
    size_t own_ = 0;                ///< This rank's position among the members.

    // Kept between calls, so that none allocates.
    std::string headers_;
    std::vector<const uint8_t *> openings_; ///< By member.
    std::vector<const uint8_t *> rows_;
    std::vector<Outgoing> sends_;
    std::vector<Incoming> receives_;
};

} // namespace atb_py::comm
