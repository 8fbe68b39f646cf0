// The part of an operation that turns checked tensors into a plan.
#pragma once

#include "atb/core/plan.h"

#pragma GCC visibility push(default)
namespace atb {

class Runner {
public:
    explicit Runner(const std::string &name) : name_(name) {}
    virtual ~Runner() = default;

    const std::string &GetName() const { return name_; }

    /// Throws Error.
    virtual PlanPtr Setup(const SetupRequest &request) = 0;

protected:
    std::string GetLogPrefix() const { return name_ + ": "; }

private:
    std::string name_;
};

/// A runner that is one function.
std::shared_ptr<Runner> MakeRunner(std::function<PlanPtr(const SetupRequest &)> setup);

} // namespace atb
#pragma GCC visibility pop
