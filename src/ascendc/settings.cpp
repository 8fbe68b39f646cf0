#include "ascendc/settings.h"

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "ascendc/launch.h"

namespace atb_py::ascendc {
namespace {

std::atomic<bool> &Checking()
{
    static std::atomic<bool> on{EnvironmentFlag("ATB_CHECK", false)};
    return on;
}

} // namespace

bool EnvironmentFlag(const char *name, bool fallback)
{
    const char *value = std::getenv(name);
    return value == nullptr || *value == '\0' ? fallback : std::strcmp(value, "0") != 0;
}

void SetChecking(bool on) { Checking() = on; }
bool CheckingIsOn() { return Checking(); }

} // namespace atb_py::ascendc
