#pragma once

#include "../store.h"

inline void LaunchAnswer(int *out) { Store<<<1, nullptr, nullptr>>>(out, ANSWER); }
