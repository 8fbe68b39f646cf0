// Settings from the environment.
#pragma once

#include <cstdlib>
#include <string>

namespace Mki {

/// Empty if the variable is not set.
inline std::string GetEnv(const char *name)
{
    const char *value = std::getenv(name);
    return value != nullptr ? value : "";
}

inline bool EnvFlag(const char *name) { return GetEnv(name) == "1"; }

} // namespace Mki
