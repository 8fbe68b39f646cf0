// Kernels written for ATB's tree include this path, often without using anything from it.
#pragma once

#include "kernel_operator.h"
