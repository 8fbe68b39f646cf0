// Parameters of the inference operators, by family. Every `rsv` byte must stay zero.
#pragma once

#include "atb/params/attention.h"
#include "atb/params/cache.h"
#include "atb/params/collective.h"
#include "atb/params/elementwise.h"
#include "atb/params/enums.h"
#include "atb/params/experts.h"
#include "atb/params/latent_attention.h"
#include "atb/params/layout.h"
#include "atb/params/linear.h"
#include "atb/params/norm.h"
#include "atb/params/reduction.h"
#include "atb/params/rope.h"
