#include "comm/communicator.h"

#include <pthread.h>

namespace atb_py::comm {
namespace {

/// How many forks lie between the process that loaded this library and this one.
unsigned g_forks = [] {
    pthread_atfork(nullptr, nullptr, [] { ++g_forks; });
    return 0U;
}();

constexpr const char *INHERITED = "its group belongs to the process that this one was forked from; create the "
                                  "operation, and any communicator, after the fork";

} // namespace

Communicator::Communicator(std::string groupName, std::unique_ptr<Transport> transport)
    : name(std::move(groupName)), transport_(std::move(transport)), forksAtBirth_(g_forks), algorithms_(*transport_)
{
}

bool Communicator::IsInherited() const { return g_forks != forksAtBirth_ && Size() > 1; }

uint64_t Communicator::Issue()
{
    if (IsInherited() || destroyed) {
        throw Failure(destroyed ? "its hcclComm was destroyed" : INHERITED);
    }
    return issued_++;
}

void Communicator::AwaitTurn(uint64_t ticket)
{
    if (IsInherited()) {
        throw Failure(INHERITED);
    }
    std::unique_lock lock(mutex_);
    while (serving_ != ticket) {
        const uint64_t before = serving_;
        // Twice the limit lets a call that is itself waiting for a peer be the one to report.
        if (!turnPassed_.wait_for(lock, 2 * transport_->patience.timeout, [&] { return serving_ != before; })) {
            throw Failure("a collective that " + NameRank(Rank()) +
                          " issued earlier, on another stream, has not run; a group's calls run in the order of issue");
        }
    }
}

void Communicator::Run(uint64_t ticket, const Collective &call, const uint8_t *input, uint8_t *output)
{
    std::exception_ptr error;
    try {
        if (!failure_.empty()) {
            throw Failure("the group is out of use since an earlier failure: " + failure_);
        }
        algorithms_.Run(call, input, output);
    } catch (const Disagreement &) {
        error = std::current_exception();
    } catch (const std::exception &cause) {
        error = std::current_exception();
        if (failure_.empty()) {
            transport_->Leave(failure_ = cause.what());
        }
    }
    Retire(ticket, nullptr);
    if (error) {
        std::rethrow_exception(error);
    }
}

void Communicator::Retire(uint64_t ticket, std::shared_ptr<const Collective> skipped)
{
    const std::lock_guard lock(mutex_);
    if (skipped) {
        skippedAhead_.emplace(ticket, std::move(skipped));
    } else {
        ++serving_;
    }
    for (; !skippedAhead_.empty() && skippedAhead_.begin()->first == serving_; ++serving_) {
        algorithms_.Skip(*skippedAhead_.begin()->second);
        skippedAhead_.erase(skippedAhead_.begin());
    }
    turnPassed_.notify_all();
}

Turn::Turn(std::shared_ptr<Communicator> communicator, std::shared_ptr<const Collective> call)
    : communicator_(std::move(communicator)), call_(std::move(call)), ticket_(communicator_->Issue())
{
}

Turn::~Turn()
{
    if (!taken_ && !communicator_->IsInherited()) {
        communicator_->Retire(ticket_, call_);
    }
}

void Turn::Run(const uint8_t *input, uint8_t *output)
{
    communicator_->AwaitTurn(ticket_);
    taken_ = true;
    communicator_->Run(ticket_, *call_, input, output);
}

} // namespace atb_py::comm
