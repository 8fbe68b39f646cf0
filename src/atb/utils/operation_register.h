// ATB registers runner types to pool their instances. Here an operation owns its runner, so this only checks the type.
#pragma once

#include <type_traits>

#include "atb/runner/runner.h"

#define REG_RUNNER_TYPE(Class) static_assert(std::is_base_of_v<::atb::Runner, Class>, #Class " is no runner")
