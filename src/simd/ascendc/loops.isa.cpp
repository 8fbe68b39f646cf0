#include "simd/ascendc/arithmetic.h"
#include "simd/ascendc/cast.h"
#include "simd/ascendc/transfer.h"

ATB_SIMD_FAMILY(VectorUnitLoops, VectorUnit,
                VectorUnitLoops{ElementwiseTable().Build(), FindCast, Stream, FinishStreaming})
