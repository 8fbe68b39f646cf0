#pragma once

#include "kernel_operator.h"

static __global__ __vector__ void Store(__gm__ int *out, int value) { *out = value; }
