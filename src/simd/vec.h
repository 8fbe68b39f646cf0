// All that a *.isa.cpp needs. family.h explains how to write one.
#pragma once

#include "simd/family.h"
#include "simd/vec_core.h"
#include "simd/vec_math.h"
#include "simd/vec_memory.h"
