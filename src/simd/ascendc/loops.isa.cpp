#include "simd/ascendc/arithmetic.h"
#include "simd/ascendc/cast.h"
#include "simd/ascendc/choice.h"
#include "simd/ascendc/functions.h"
#include "simd/ascendc/transfer.h"

ATB_SIMD_FAMILY(VectorUnitLoops, VectorUnit,
                VectorUnitLoops{ElementwiseTable().Build(), BuildChoiceLoops(), FindCast, ApplyFunction, Stream,
                                FinishStreaming})
