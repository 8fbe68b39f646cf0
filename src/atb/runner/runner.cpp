#include "atb/runner/runner.h"

namespace atb {

std::shared_ptr<Runner> MakeRunner(std::function<PlanPtr(const SetupRequest &)> setup)
{
    struct FunctionRunner final : Runner {
        FunctionRunner() : Runner("Runner") {}
        PlanPtr Setup(const SetupRequest &request) override { return function(request); }

        std::function<PlanPtr(const SetupRequest &)> function;
    };
    auto runner = std::make_shared<FunctionRunner>();
    runner->function = std::move(setup);
    return runner;
}

} // namespace atb
